{{- if .Values.monitoring.prometheus }}
{{- $job := printf "keelwatch/%s/%s" .Release.Namespace .Release.Name }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "keelwatch.metadata" (list . "" "") | nindent 2 }}
    {{- range $name, $value := .Values.monitoring.labels }}
    {{ quote $name }}: {{ quote $value }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "keelwatch.selector" (list . "") | nindent 6 }}
  podMetricsEndpoints:
    - port: health
      relabelings:
        - {targetLabel: job, replacement: {{ $job }}}
        - {targetLabel: component, sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "keelwatch.metadata" (list . "" "") | nindent 2 }}
    {{- range $name, $value := .Values.monitoring.labels }}
    {{ quote $name }}: {{ quote $value }}
    {{- end }}
spec:
  {{- $rules := .Files.Get (printf "files/alerts-%s.yaml" .Values.profile) }}
  {{- $rules | replace (printf "job=\"keelwatch-%s\"" .Values.profile) (printf "job=%q" $job) | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "keelwatch.metadata" (list . "dashboard" "") | nindent 2 }}
    grafana_dashboard: "1"
data:
  {{- (.Files.Glob (printf "files/dashboard-%s.json" .Values.profile)).AsConfig | nindent 2 }}
{{- end }}
