{{/* (root, component, ingress rules, egress rules) */}}
{{- define "keelwatch.policy" }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "keelwatch.metadata" (list (first .) (index . 1) (index . 1)) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "keelwatch.selector" (slice . 0 2) | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- with index . 2 }}
  ingress:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with last . }}
  egress:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{- if .Values.networkPolicy.enabled }}
{{- $p := include "keelwatch.plan" . | fromYaml }}{{ $peers := .Values.networkPolicy }}
{{- $inside := deepCopy $p.bundled }}
{{- if .Values.triton.enabled }}{{ $_ := set $inside "triton" 8001 }}{{ end }}
{{- $outside := dict "postgres" (list $p.postgres.port) "s3" (list 443) "kafka" list }}
{{- with $p.s3.endpoint }}
  {{- $_ := set $outside "s3" (list 443 (regexFind ":[0-9]+$" (urlParse .).host | trimPrefix ":" | default (ternary 443 80 (hasPrefix "https" .)))) }}
{{- end }}
{{- range $p.kafka.servers }}{{ $_ := set $outside "kafka" (append $outside.kafka (splitList ":" . | last)) }}{{ end }}

{{- /* Nothing passes but what the policies after this one allow. */}}
{{- include "keelwatch.policy" (list . "" list list) }}
{{- if .Values.makeSecrets }}
  {{- /* The API server's address and port differ between clusters. */}}
  {{- include "keelwatch.policy" (list . "secrets" list (list dict)) }}
{{- end }}

{{- $clients := dict }}
{{- range $name, $needs := set (deepCopy $p.services) "setup" $p.setup }}
  {{- $in := list }}{{ $ports := list }}
  {{- $out := list (dict "ports" (list (dict "port" 53 "protocol" "UDP") (dict "port" 53))) }}
  {{- range $need := $needs }}
    {{- if hasKey $inside $need }}
      {{- $out = append $out (dict "ports" (list (dict "port" (get $inside $need)))
        "to" (list (dict "podSelector" (dict "matchLabels" (include "keelwatch.selector" (list $ $need) | fromYaml))))) }}
      {{- $_ := set $clients $need (append (get $clients $need | default list)
        (dict "podSelector" (dict "matchLabels" (include "keelwatch.selector" (list $ $name) | fromYaml)))) }}
    {{- else if hasKey $outside $need }}
      {{- range concat (get $outside $need) $peers.morePorts }}{{ $ports = append $ports (dict "port" (int .)) }}{{ end }}
    {{- end }}
  {{- end }}
  {{- /* An empty list of peers would mean anyone. */}}
  {{- if and $peers.outbound (has "outside" $needs) }}{{ $out = append $out (dict "to" $peers.outbound) }}
  {{- else if and $peers.outbound $ports }}{{ $out = append $out (dict "to" $peers.outbound "ports" (uniq $ports)) }}{{ end }}
  {{- with $peers.monitors }}{{ $in = append $in (dict "from" . "ports" (list (dict "port" 9090))) }}{{ end }}
  {{- if eq $name $p.door.component }}
    {{- $rule := dict "ports" (list (dict "port" $p.door.port)) }}
    {{- with $peers.clients }}{{ $_ := set $rule "from" (concat . $peers.proxies) }}{{ end }}
    {{- $in = append $in $rule }}
  {{- end }}
  {{- if and (eq $name "shore") $peers.proxies }}
    {{- $in = append $in (dict "from" $peers.proxies "ports" (list (dict "port" 8080) (dict "port" 8081))) }}
  {{- end }}
  {{- include "keelwatch.policy" (list $ $name $in $out) }}
{{- end }}

{{- range $name, $port := $inside }}
  {{- $from := concat (get $clients $name) (ternary $peers.autoscalers list (eq $name "kafka")) }}
  {{- include "keelwatch.policy" (list $ $name (list (dict "from" $from "ports" (list (dict "port" $port)))) list) }}
{{- end }}
{{- end }}
