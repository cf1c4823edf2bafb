{{- if .Values.triton.enabled }}
{{- $container := include "keelwatch.httpProbes" (list "http" "/v2/health/live" "/v2/health/ready") | fromYaml }}
{{- $container = merge $container (dict
  "args" (list "tritonserver" "--model-repository=/models" "--allow-metrics=false" "--exit-timeout-secs=20")
  "ports" (list (dict "name" "http" "containerPort" 8000) (dict "name" "grpc" "containerPort" 8001))
  "volumeMounts" (list (dict "name" "models" "mountPath" "/models") (dict "name" "shm" "mountPath" "/dev/shm"))) }}
{{- with .Values.triton.gpus }}{{ $_ := set $container "resources" (dict "limits" (dict "nvidia.com/gpu" .)) }}{{ end }}
{{- /* The models come from Keelwatch's image, as detect refuses other weights than its own. */}}
{{- $models := dict "name" "models" "resources" .Values.components.jobs.resources "args" (list
  "service" "triton-models" "--config" "/etc/keelwatch/services.yaml" "--backend" .Values.triton.backend "--out" "/models") }}
{{- $volumes := list (dict "name" "models" "emptyDir" dict) (dict "name" "shm" "emptyDir" (dict "medium" "Memory")) }}
{{- include "keelwatch.deployment" (dict "root" . "component" "triton" "container" $container "needs" (list "settings") "user" 1000
  "spec" (dict "initContainers" (list $models) "volumes" $volumes)) }}
{{- include "keelwatch.service" (list . "triton" "triton" (dict "grpc" 8001)) }}
{{- end }}
