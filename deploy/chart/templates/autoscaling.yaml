{{- /* From dri on, messages are keyed by site, so a second worker would not shorten a site's queue. */}}
{{- if .Values.autoscaling.enabled }}
{{- $kafka := (include "keelwatch.plan" . | fromYaml).kafka }}
{{- $login := list }}
{{- with $kafka.caSecret }}{{ $login = append $login (list "ca" . "ca.crt") }}{{ end }}
{{- with $kafka.clientSecret }}{{ $login = concat $login (list (list "cert" . "tls.crt") (list "key" . "tls.key")) }}{{ end }}
{{- if $kafka.sasl.user }}
{{- $login = concat $login (list (list "username" (print .Release.Name "-scaler") "user") (list "password" $kafka.sasl.secret $kafka.sasl.key)) }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "keelwatch.metadata" (list . "scaler" "") | nindent 2 }}
data: {user: {{ b64enc $kafka.sasl.user | quote }}}
{{- end }}
{{- with $login }}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  {{- include "keelwatch.metadata" (list $ "kafka" "") | nindent 2 }}
spec:
  secretTargetRef:
    {{- range . }}
    - {parameter: {{ first . }}, name: {{ index . 1 | quote }}, key: {{ last . | quote }}}
    {{- end }}
{{- end }}
{{- $mechanisms := dict "PLAIN" "plaintext" "SCRAM-SHA-256" "scram_sha256" "SCRAM-SHA-512" "scram_sha512" }}
{{- range $name, $stage := dict "dehaze" "" "detect" "clear-" }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "keelwatch.metadata" (list $ $name $name) | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ $.Release.Name }}-{{ $name }}}
  minReplicaCount: {{ include "keelwatch.replicas" (list $ $name) }}
  maxReplicaCount: {{ $.Values.autoscaling.maxReplicas | default $kafka.partitions }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior: {scaleDown: {stabilizationWindowSeconds: 900}} # each change pauses the group
  triggers:
    {{- range list "frames" "stills" }}
    - type: kafka
      metadata:
        bootstrapServers: {{ join "," $kafka.servers | quote }}
        consumerGroup: {{ $kafka.prefix }}.{{ $name }}.{{ $stage }}{{ . }}
        topic: {{ $kafka.prefix }}.{{ $stage }}{{ . }}
        lagThreshold: {{ get $.Values.autoscaling . | quote }}
        offsetResetPolicy: earliest
        version: 2.8.0 # Kafka 4 refuses the default, 1.0
        tls: {{ if $kafka.tls }}enable{{ else }}disable{{ end }}
        sasl: {{ if $kafka.sasl.user }}{{ get $mechanisms $kafka.sasl.mechanism }}{{ else }}none{{ end }}
      {{- if $login }}
      authenticationRef: {name: {{ $.Release.Name }}-kafka}
      {{- end }}
    {{- end }}
{{- end }}
{{- end }}
