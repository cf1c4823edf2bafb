{{- $p := include "keelwatch.plan" . | fromYaml }}
{{- range $name, $needs := $p.services }}
  {{- $container := include "keelwatch.httpProbes" (list "health" "/healthz" "/readyz") | fromYaml }}
  {{- $_ := set $container "args" (list $p.command (ternary $name "run" $p.site) "--config" (print "/etc/keelwatch/" $p.file) "--health" "0.0.0.0:9090") }}
  {{- $ports := list (dict "name" "health" "containerPort" 9090) }}
  {{- if eq $name $p.door.component }}
    {{- $ports = append $ports (dict "name" $p.door.name "containerPort" $p.door.port) }}
    {{- /* Proxies hear of a pod's end a little after the pod does. */}}
    {{- $_ := set $container "lifecycle" (dict "preStop" (dict "sleep" (dict "seconds" 5))) }}
  {{- end }}
  {{- if eq $name "shore" }}
    {{- $ports = concat $ports (list (dict "name" "http" "containerPort" 8080) (dict "name" "grpc" "containerPort" 8081)) }}
  {{- end }}
  {{- $_ := set $container "ports" $ports }}
  {{- include "keelwatch.deployment" (dict "root" $ "component" $name "container" $container "needs" (append $needs "settings")) }}
{{- end }}
