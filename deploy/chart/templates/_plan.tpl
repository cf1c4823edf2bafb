{{/*
What the values amount to. Every template begins with `$p := include "keelwatch.plan" . | fromYaml`.
A store has the same shape whether it is the operator's or a trial's.
*/}}
{{- define "keelwatch.plan" -}}
{{- $v := .Values }}{{ $r := .Release.Name }}{{ $domain := printf "%s.svc" .Release.Namespace }}
{{- $site := eq $v.profile "site" }}
{{- $postgres := deepCopy $v.postgres }}{{ $s3 := deepCopy $v.s3 }}{{ $kafka := deepCopy $v.kafka }}
{{- $_ := set $kafka "prefix" ($kafka.prefix | default (printf "%s-%s" .Release.Namespace $r | trunc 100)) }}
{{- $bundled := dict }}{{ $made := list }}

{{- if and $v.trial (not $postgres.host) }}
  {{- $_ := set $bundled "postgres" 5432 }}
  {{- $postgres = dict "host" (printf "%s-postgres.%s" $r $domain) "port" 5432 "database" "keelwatch" "sslmode" "disable" }}
  {{- range $login, $user := dict "app" "keelwatch" "owner" "owner" }}
    {{- $_ := set $postgres $login (dict "user" $user "secret" (printf "%s-postgres-%s" $r $login) "key" "password") }}
    {{- $made = append $made (printf "%s-postgres-%s,password,password" $r $login) }}
  {{- end }}
{{- end }}
{{- if and $v.trial (not $s3.bucket) }}
  {{- $_ := set $bundled "s3" 8333 }}
  {{- $s3 = dict "bucket" "evidence" "endpoint" (printf "http://%s-s3.%s:8333" $r $domain) "region" "us-east-1" "secret" (print $r "-s3") }}
  {{- $made = append $made (print $r "-s3,s3-login") }}
{{- end }}
{{- if and $v.trial $site (not $kafka.servers) }}
  {{- $_ := set $bundled "kafka" 9092 }}
  {{- $kafka = pick $kafka "prefix" "partitions" }}
  {{- $_ := set $kafka "servers" (list (printf "%s-kafka.%s:9092" $r $domain)) }}
  {{- $_ := set $kafka "sasl" (dict "mechanism" "SCRAM-SHA-512" "user" "keelwatch" "secret" (print $r "-kafka") "key" "password") }}
  {{- $made = append $made (print $r "-kafka,password,password") }}
{{- end }}

{{- /* Each service is given the secrets and the network paths of what it needs, and no others. */}}
{{- $services := dict "shore" (list "postgres" "s3" "shore-keys" "outside") }}
{{- $slugs := dict }}
{{- if $site }}
  {{- $services = dict
    "site" (list "kafka" "postgres" "s3" "outside")
    "watchdog" (list "kafka" "outside")
    "ingest" (list "kafka" "s3" "tokens")
    "dehaze" (list "kafka" "s3")
    "detect" (list "kafka" "s3" "triton")
    "dri" (list "kafka")
    "incidents" (list "kafka")
    "signer" (list "kafka" "postgres" "site-keys") }}
  {{- range $origin, $watched := $v.sites }}
    {{- $slug := replace "/" "." $origin }}{{ $_ := set $slugs $origin $slug }}
    {{- $made = concat $made (list (printf "%s-key-%s,signing-key,%s" $r $slug $origin) (printf "%s-token-%s,password,token" $r $slug)) }}
    {{- if $watched.holds }}{{ $_ := set $services "thermal" (list "kafka") }}{{ end }}
  {{- end }}
  {{- if not $v.ingest.tlsSecret }}
    {{- $hosts := concat (include "keelwatch.hosts" (list . "ingest") | fromYamlArray) (list "localhost" "127.0.0.1") }}
    {{- $made = append $made (printf "%s-ingest-tls,certificate,%s" $r (join "," $hosts)) }}
  {{- end }}
{{- else }}
  {{- $made = append $made (print $r "-keys,shore-keys") }}
{{- end }}

{{- toYaml (dict
  "site" $site "postgres" $postgres "s3" $s3 "kafka" $kafka "bundled" $bundled "made" $made "slugs" $slugs
  "services" $services
  "setup" (ternary (list "kafka" "postgres" "owner") (list "postgres" "owner") $site)
  "command" (ternary "service" "shore" $site)
  "file" (ternary "services.yaml" "shore.yaml" $site)
  "door" (ternary (dict "name" "ingest" "component" "ingest" "port" 7070) (dict "name" "uplink" "component" "shore" "port" 7443) $site)) }}
{{- end }}

{{/* (root, door): the names by which it is reached, outside the cluster and inside. */}}
{{- define "keelwatch.hosts" -}}
{{- $ := first . }}{{ $name := printf "%s-%s" $.Release.Name (last .) }}{{ $ns := printf "%s.%s" $name $.Release.Namespace }}
{{- concat (get $.Values (last .)).hosts (list $name $ns (print $ns ".svc") (print $ns ".svc.cluster.local")) | toYaml }}
{{- end }}

{{/* (root, component) */}}
{{- define "keelwatch.replicas" -}}
{{- $ := first . }}
{{- (get $.Values.components (last .)).replicas | default (ternary 1 2 (or $.Values.trial (has (last .) (list "site" "watchdog")))) | int }}
{{- end }}

{{/* (root, component) */}}
{{- define "keelwatch.selector" -}}
app.kubernetes.io/name: keelwatch
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with last . }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{/* (root, suffix of the name, component) */}}
{{- define "keelwatch.metadata" -}}
{{- $ := first . -}}
name: {{ list $.Release.Name (index . 1) | compact | join "-" | quote }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "keelwatch.selector" (list $ (last .)) | nindent 2 }}
  app.kubernetes.io/managed-by: {{ $.Release.Service }}
{{- end }}

{{- define "keelwatch.image" -}}
{{- with .Values.image }}{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}{{ end }}
{{- end }}
