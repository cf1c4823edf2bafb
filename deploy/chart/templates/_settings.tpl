{{/* What the chart itself puts in shore.yaml or services.yaml. */}}
{{- define "keelwatch.ownSettings" -}}
{{- $p := include "keelwatch.plan" . | fromYaml }}
{{- with $p.postgres }}
{{- $place := printf "%s:%d/%s?sslmode=%s" .host (int .port) .database .sslmode }}
{{- if .caSecret }}{{ $place = print $place "&sslrootcert=/run/keelwatch/postgres/ca.crt" }}
{{- else if hasPrefix "verify" .sslmode }}{{ $place = print $place "&sslrootcert=/etc/ssl/certs/ca-certificates.crt" }}{{ end }}
database:
  url: {{ printf "postgresql://%s@%s" (urlquery .app.user) $place | quote }}
  password_file: /run/keelwatch/postgres/password
  owner:
    url: {{ printf "postgresql://%s@%s" (urlquery .owner.user) $place | quote }}
    password_file: /run/keelwatch/owner/password
{{- end }}
evidence:
  bucket: {{ quote $p.s3.bucket }}
  endpoint: {{ $p.s3.endpoint | default nil | toJson }}
  folder: null
{{- if $p.site }}
sites:
  {{- range $origin, $slug := $p.slugs }}
  {{- $files := dict "key_file" (printf "/run/keelwatch/keys/%s.key" $slug) "token_file" (printf "/run/keelwatch/tokens/%s" $slug) }}
  - {{ merge (dict "origin" $origin) $files (get $.Values.sites $origin) | toJson }}
  {{- end }}
{{- with $p.kafka }}
kafka:
  servers: {{ toJson .servers }}
  prefix: {{ quote .prefix }}
  partitions: {{ .partitions }}
  {{- if .tls }}
  tls:
    ca: {{ if .caSecret }}/run/keelwatch/kafka/ca.crt{{ end }}
    certificate: {{ if .clientSecret }}/run/keelwatch/kafka/tls.crt{{ end }}
    key: {{ if .clientSecret }}/run/keelwatch/kafka/tls.key{{ end }}
  {{- end }}
  {{- if .sasl.user }}
  sasl: {mechanism: {{ .sasl.mechanism }}, username: {{ quote .sasl.user }}, password_file: /run/keelwatch/kafka/password}
  {{- end }}
{{- end }}
ingest:
  listen: "0.0.0.0:7070"
  tls: {certificate: /run/keelwatch/ingest/tls.crt, key: /run/keelwatch/ingest/tls.key}
{{- if .Values.triton.enabled }}
triton: {url: "{{ .Release.Name }}-triton.{{ .Release.Namespace }}.svc:8001"}
{{- end }}
{{- else }}
keys: /run/shore-keys
store: null
uplink:
  listen: "0.0.0.0:7443"
  names: {{ include "keelwatch.hosts" (list . "uplink") | fromYamlArray | toJson }}
api: {listen: "0.0.0.0:8080", grpc_listen: "0.0.0.0:8081", behind_proxy: true, tls: null}
{{- with .Values.console.host }}
console: {url: "https://{{ . }}"}
{{- end }}
{{- end }}
{{- end }}

{{/* The data of the Secret that is mounted at /etc/keelwatch. Settings may hold a camera's password or a webhook's address. */}}
{{- define "keelwatch.settings" -}}
{{- $p := include "keelwatch.plan" . | fromYaml }}
{{- $settings := deepCopy .Values.settings }}
{{- /* Helm reads the words on and off as true and false. */}}
{{- if and (kindIs "map" $settings.analysis) (kindIs "bool" $settings.analysis.dehaze) }}
  {{- $_ := set $settings.analysis "dehaze" (ternary "on" "off" $settings.analysis.dehaze) }}
{{- end }}
{{- if not $p.site }}{{ $settings = merge $settings (dict "console" (dict "url" "http://localhost:8080")) }}{{ end }}
{{- $settings = mergeOverwrite $settings (include "keelwatch.ownSettings" . | fromYaml) }}
{{- range $name, $text := merge (dict $p.file (toYaml $settings)) .Values.files }}
{{ quote $name }}: {{ b64enc $text | quote }}
{{- end }}
{{- end }}
