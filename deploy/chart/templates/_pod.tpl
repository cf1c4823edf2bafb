{{/*
A pod template. It takes a dict of:
  root, component   and `options`, the entry of .Values.components if it is not the component's own
  container         with its command, ports and probes
  needs             see keelwatch.plan; also `scripts`, `owner`, and `settings`
  user              if not Keelwatch's own
  spec              more of the pod's spec, with any volumes and init container
*/}}
{{- define "keelwatch.pod" -}}
{{- $ := .root }}{{ $v := $.Values }}{{ $r := $.Release.Name }}{{ $p := include "keelwatch.plan" $ | fromYaml }}
{{- $own := get $v.components (.options | default .component) }}
{{- $options := mergeOverwrite (deepCopy $v.pods) (deepCopy $own) }}
{{- $spec := .spec | default dict }}{{ $annotations := $options.annotations | default dict }}
{{- $volumes := list (dict "name" "tmp" "emptyDir" dict) }}
{{- $mounts := list (dict "name" "tmp" "mountPath" "/tmp") }}
{{- $env := list }}{{ $container := deepCopy .container }}

{{- $whole := dict }}
{{- if has "settings" .needs }}
  {{- $_ := set $whole "/etc/keelwatch" (.settings | default (print $r "-settings")) }}
  {{- $_ := set $annotations "checksum/settings" (include "keelwatch.settings" $ | sha256sum) }}
{{- end }}
{{- if has "shore-keys" .needs }}{{ $_ := set $whole "/run/shore-keys" (print $r "-keys") }}{{ end }}
{{- if has "outside" .needs }}{{ range $v.secrets }}{{ $_ := set $whole (print "/secrets/" .) . }}{{ end }}{{ end }}
{{- range $path, $secret := $whole }}
  {{- $name := print "secret-" (len $volumes) }}
  {{- $volumes = append $volumes (dict "name" $name "secret" (dict "secretName" $secret "defaultMode" 0440)) }}
  {{- $mounts = append $mounts (dict "name" $name "mountPath" $path "readOnly" true) }}
{{- end }}
{{- with include "keelwatch.credentials" (list $ .needs) | fromYamlArray }}
  {{- $volumes = append $volumes (dict "name" "credentials" "projected" (dict "sources" . "defaultMode" 0440)) }}
  {{- $mounts = append $mounts (dict "name" "credentials" "mountPath" "/run/keelwatch" "readOnly" true) }}
{{- end }}
{{- if has "scripts" .needs }}
  {{- $volumes = append $volumes (dict "name" "scripts" "configMap" (dict "name" (print $r "-scripts"))) }}
  {{- $mounts = append $mounts (dict "name" "scripts" "mountPath" "/scripts" "readOnly" true) }}
{{- end }}
{{- if has "s3" .needs }}
  {{- $env = append $env (dict "name" "AWS_DEFAULT_REGION" "value" $p.s3.region) }}
  {{- if $p.s3.caSecret }}{{ $env = append $env (dict "name" "AWS_CA_BUNDLE" "value" "/run/keelwatch/s3/ca.crt") }}{{ end }}
  {{- if $p.s3.secret }}
    {{- $env = append $env (dict "name" "AWS_EC2_METADATA_DISABLED" "value" "true") }}
    {{- range list "AWS_ACCESS_KEY_ID" "AWS_SECRET_ACCESS_KEY" }}
      {{- $env = append $env (dict "name" . "valueFrom" (dict "secretKeyRef" (dict "name" $p.s3.secret "key" .))) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- $mounts = concat $mounts ($container.volumeMounts | default list) }}
{{- $volumes = concat $volumes ($spec.volumes | default list) }}
{{- range list $v.pods $own }}
  {{- $env = concat $env (.env | default list) }}
  {{- $volumes = concat $volumes (.volumes | default list) }}
  {{- $mounts = concat $mounts (.volumeMounts | default list) }}
{{- end }}
{{- $user := .user | default 65532 }}
{{- $common := dict
  "imagePullPolicy" $v.image.pullPolicy "volumeMounts" $mounts "terminationMessagePolicy" "FallbackToLogsOnError"
  "securityContext" (dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL"))) }}
{{- with $env }}{{ $_ := set $common "env" . }}{{ end -}}
metadata:
  labels:
    {{- merge (include "keelwatch.selector" (list $ .component) | fromYaml) ($options.labels | default dict) | toYaml | nindent 4 }}
  annotations: {{ toJson $annotations }}
spec:
  {{- merge (omit $spec "volumes" "initContainers") (pick $options "nodeSelector" "tolerations" "affinity" "priorityClassName") (dict "serviceAccountName" $r) | toYaml | nindent 2 }}
  automountServiceAccountToken: {{ hasKey $spec "serviceAccountName" }}
  enableServiceLinks: false
  {{- with $v.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  securityContext:
    {{- mergeOverwrite (dict
      "runAsNonRoot" true "runAsUser" $user "runAsGroup" $user "fsGroup" $user "fsGroupChangePolicy" "OnRootMismatch"
      "seccompProfile" (dict "type" "RuntimeDefault")) ($options.securityContext | default dict) | toYaml | nindent 4 }}
  {{- range $spec.initContainers }}
  initContainers:
    - {{ merge (deepCopy $common) . (dict "image" (include "keelwatch.image" $)) | toYaml | indent 6 | trim }}
  {{- end }}
  {{- if $spec.initContainers }}
    {{- /* It alone reads the settings. */}}
    {{- $rest := list }}{{ range $mounts }}{{ if ne .mountPath "/etc/keelwatch" }}{{ $rest = append $rest . }}{{ end }}{{ end }}
    {{- $_ := set $common "volumeMounts" $rest }}
  {{- else if has "settings" .needs }}{{ $_ := set $common "workingDir" "/etc/keelwatch" }}{{ end }}
  {{- $defaults := dict "name" .component "image" ($own.image | default (include "keelwatch.image" $)) "resources" (deepCopy $own.resources) }}
  containers:
    - {{ merge (deepCopy $common) $container $defaults | toYaml | indent 6 | trim }}
  volumes:
    {{- toYaml $volumes | nindent 4 }}
{{- end }}

{{/* (root, needs): the sources of the volume at /run/keelwatch. */}}
{{- define "keelwatch.credentials" -}}
{{- $ := first . }}{{ $needs := last . }}{{ $r := $.Release.Name }}{{ $p := include "keelwatch.plan" $ | fromYaml }}
{{- $files := list }}
{{- if has "postgres" $needs }}{{ with $p.postgres }}
  {{- $files = concat $files (list (list .app.secret .app.key "postgres/password") (list .caSecret "ca.crt" "postgres/ca.crt")) }}
{{- end }}{{ end }}
{{- if has "owner" $needs }}{{ $files = append $files (list $p.postgres.owner.secret $p.postgres.owner.key "owner/password") }}{{ end }}
{{- if has "s3" $needs }}{{ $files = append $files (list $p.s3.caSecret "ca.crt" "s3/ca.crt") }}{{ end }}
{{- if has "kafka" $needs }}{{ with $p.kafka }}
  {{- $files = concat $files (list (list .sasl.secret .sasl.key "kafka/password") (list .caSecret "ca.crt" "kafka/ca.crt")) }}
  {{- $files = concat $files (list (list .clientSecret "tls.crt" "kafka/tls.crt") (list .clientSecret "tls.key" "kafka/tls.key")) }}
{{- end }}{{ end }}
{{- if has "tokens" $needs }}
  {{- $tls := $.Values.ingest.tlsSecret | default (print $r "-ingest-tls") }}
  {{- $files = concat $files (list (list $tls "tls.crt" "ingest/tls.crt") (list $tls "tls.key" "ingest/tls.key")) }}
  {{- range $p.slugs }}{{ $files = append $files (list (print $r "-token-" .) "token" (print "tokens/" .)) }}{{ end }}
{{- end }}
{{- if has "site-keys" $needs }}{{ range $slug := $p.slugs }}{{ range list ".key" ".key.next" }}
  {{- $files = append $files (list (print $r "-key-" $slug) (print "signing" .) (print "keys/" $slug .)) }}
{{- end }}{{ end }}{{ end }}
{{- range $files }}{{ if first . }}
- secret:
    name: {{ first . | quote }}
    optional: {{ hasSuffix ".key.next" (last .) }}
    items: [{key: {{ index . 1 | quote }}, path: {{ last . | quote }}}]
{{- end }}{{ end }}
{{- end }}

{{/* (live, ready): two probe handlers. */}}
{{- define "keelwatch.probes" -}}
startupProbe: {{ merge (dict "periodSeconds" 2 "timeoutSeconds" 5 "failureThreshold" 150) (first .) | toJson }}
livenessProbe: {{ merge (dict "periodSeconds" 10 "timeoutSeconds" 5 "failureThreshold" 6) (first .) | toJson }}
readinessProbe: {{ merge (dict "periodSeconds" 5 "timeoutSeconds" 5 "failureThreshold" 3) (last .) | toJson }}
{{- end }}

{{/* (port, live path, ready path) */}}
{{- define "keelwatch.httpProbes" -}}
{{- $handlers := list }}
{{- range $path := rest . }}{{ $handlers = append $handlers (dict "httpGet" (dict "port" (first $) "path" $path)) }}{{ end }}
{{- include "keelwatch.probes" $handlers }}
{{- end }}

{{/* Takes what keelwatch.pod does. */}}
{{- define "keelwatch.deployment" -}}
{{- $ := .root }}{{ $selector := include "keelwatch.selector" (list $ .component) | fromYaml }}
{{- $replicas := include "keelwatch.replicas" (list $ .component) | int }}
{{- $scaled := and $.Values.autoscaling.enabled (has .component (list "dehaze" "detect")) }}
{{- $spread := dict "maxSkew" 1 "topologyKey" "kubernetes.io/hostname" "whenUnsatisfiable" "ScheduleAnyway" "labelSelector" (dict "matchLabels" $selector) }}
{{- $_ := set . "spec" (merge (dict "terminationGracePeriodSeconds" 40 "topologySpreadConstraints" (list $spread)) (.spec | default dict)) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "keelwatch.metadata" (list $ .component .component) | nindent 2 }}
spec:
  {{- if not $scaled }}
  replicas: {{ $replicas }}
  {{- end }}
  {{- if has .component (list "site" "watchdog") }}
  strategy: {type: Recreate} # two would watch each camera, or raise each fault, twice
  {{- else if and (eq .component "triton") $.Values.triton.gpus }}
  strategy: {rollingUpdate: {maxUnavailable: 1, maxSurge: 0}} # there may be no GPU to spare
  {{- else }}
  strategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}}
  {{- end }}
  selector: {matchLabels: {{ toJson $selector }}}
  template:
    {{- include "keelwatch.pod" . | nindent 4 }}
{{- if or $scaled (gt $replicas 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "keelwatch.metadata" (list $ .component .component) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {{ toJson $selector }}}
{{- end }}
{{- end }}

{{/* (root, name, component, ports by name) */}}
{{- define "keelwatch.service" }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "keelwatch.metadata" (slice . 0 3) | nindent 2 }}
spec:
  selector:
    {{- include "keelwatch.selector" (list (first .) (index . 2)) | nindent 4 }}
  ports:
    {{- range $name, $port := last . }}
    - {name: {{ $name }}, port: {{ $port }}, targetPort: {{ $name }}}
    {{- end }}
{{- end }}
