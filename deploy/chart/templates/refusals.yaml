{{/* (given, the chart's own, path) */}}
{{- define "keelwatch.refuseOverlap" }}
{{- range $name, $value := first . }}{{ if hasKey (index $ 1) $name }}
  {{- $own := get (index $ 1) $name }}{{ $path := printf "%s.%s" (last $) $name }}
  {{- if and (kindIs "map" $value) (kindIs "map" $own) }}{{ include "keelwatch.refuseOverlap" (list $value $own $path) }}
  {{- else }}{{ fail (print $path ": the chart sets this itself, from its other values") }}{{ end }}
{{- end }}{{ end }}
{{- end }}

{{/* (values, path, secrets): a file of a Secret that is not mounted would be missed only when it is needed. */}}
{{- define "keelwatch.refuseUnmounted" }}
{{- $value := first . }}{{ $path := index . 1 }}{{ $secrets := last . }}
{{- if or (kindIs "map" $value) (kindIs "slice" $value) }}
  {{- range $name, $child := $value }}{{ include "keelwatch.refuseUnmounted" (list $child (printf "%s.%v" $path $name) $secrets) }}{{ end }}
{{- else if and (kindIs "string" $value) (hasPrefix "/secrets/" $value) }}
  {{- $secret := index (splitList "/" $value) 2 }}
  {{- if not (has $secret $secrets) }}{{ fail (printf "%s: list %s under secrets" $path $secret) }}{{ end }}
{{- end }}
{{- end }}

{{- /* What values.schema.json cannot say, or could not say plainly. */}}
{{- $v := .Values }}{{ $p := include "keelwatch.plan" . | fromYaml }}{{ $peers := $v.networkPolicy }}
{{- $door := get $v $p.door.name }}
{{- $consoleRouted := or $v.console.ingress.enabled $v.console.gateway.parentRefs }}
{{- $doorRouted := or $door.ingress.enabled $door.gateway.parentRefs }}
{{- $rules := list
  (list (not (regexMatch "^[a-z][a-z0-9-]{0,39}$" .Release.Name)) "the release's name must begin with a letter, and may have 40 letters, digits and hyphens")
  (list (not $p.postgres.host) "postgres.host: give it, or set trial=true")
  (list (not $p.postgres.database) "postgres.database: give it")
  (list (and (not $v.postgres.host) (or $v.postgres.database $v.postgres.app.secret)) "postgres.host: give it, or leave out the rest of postgres")
  (list (not (and $p.postgres.app.secret $p.postgres.app.user)) "postgres.app: give its user, and the secret that holds its password")
  (list (not (and $p.postgres.owner.secret $p.postgres.owner.user)) "postgres.owner: give its user, and the secret that holds its password")
  (list (eq $p.postgres.app.user $p.postgres.owner.user) "postgres.app.user: it must differ from postgres.owner.user, or it could change records")
  (list (not $p.s3.bucket) "s3.bucket: give it, or set trial=true")
  (list (and (not $v.s3.bucket) (or $v.s3.endpoint $v.s3.secret)) "s3.bucket: give it, or leave out the rest of s3")
  (list (and $doorRouted (not $door.hosts)) (print $p.door.name ".hosts: an ingress or a gateway needs a host name"))
  (list (and (ne $door.service.type "ClusterIP") (not $door.hosts) (not $door.tlsSecret)) (print $p.door.name ".hosts: give the names that clients dial, for its certificate"))
  (list (and $consoleRouted (not $v.console.host)) "console.host: an ingress or a gateway needs a host name")
  (list (and $consoleRouted $door.ingress.enabled (has $v.console.host $door.hosts)) "console.host: it must differ from uplink.hosts, whose TLS is passed through")
  (list (and $peers.enabled $consoleRouted (not $peers.proxies)) "networkPolicy.proxies: name the ingress controller or gateway, which alone may reach the console")
  (list (and $peers.enabled $v.monitoring.prometheus (not $peers.monitors)) "networkPolicy.monitors: name Prometheus, or it cannot scrape")
  (list (hasKey $v.files $p.file) (printf "files.%s: the chart writes this itself; use settings" $p.file)) }}
{{- range $name, $_ := $v.files }}
  {{- $rules = append $rules (list (not (regexMatch `^[\w-][\w.-]*$` $name)) (printf "files.%s: use letters, digits, dots, hyphens and underscores" $name)) }}
{{- end }}

{{- if $p.site }}
  {{- $kafka := $p.kafka }}{{ $most := $v.autoscaling.maxReplicas | default $kafka.partitions | int }}
  {{- $rules = concat $rules (list
    (list (not $v.sites) "sites: give at least one, as in --set sites.fleet/aurora.name=Aurora")
    (list (lt (values $p.slugs | uniq | len) (len $v.sites)) "sites: two origins differ only in a dot and a slash")
    (list (not $kafka.servers) "kafka.servers: give them, or set trial=true")
    (list (and (not $v.kafka.servers) (or $v.kafka.sasl.user $v.kafka.caSecret)) "kafka.servers: give them, or leave out their login")
    (list (ne (empty $kafka.sasl.user) (empty $kafka.sasl.secret)) "kafka.sasl: give both user and secret")
    (list (and (not $kafka.tls) (or $kafka.caSecret $kafka.clientSecret)) "kafka.tls: caSecret and clientSecret need it")
    (list (and (not $kafka.tls) (eq $kafka.sasl.mechanism "PLAIN")) "kafka.sasl.mechanism: PLAIN needs kafka.tls")
    (list (and $v.triton.gpus (not $v.triton.enabled)) "triton.gpus: set triton.enabled too")
    (list (and $v.triton.gpus (eq $v.triton.backend "python")) "triton.backend: python uses no GPU")
    (list (gt $most (int $kafka.partitions)) "autoscaling.maxReplicas: workers beyond kafka.partitions would be idle")
    (list (and $peers.enabled $v.autoscaling.enabled $p.bundled.kafka (not $peers.autoscalers)) "networkPolicy.autoscalers: name KEDA, or it cannot reach the trial's Kafka")
    (list (or $consoleRouted $v.console.host) "console: only the shore profile has it")
    (list (or $v.uplink.hosts $v.uplink.ingress.enabled) "uplink: this is shore's end; a site's goes under sites.ORIGIN.uplink")) }}
  {{- range $kafka.servers }}
    {{- $port := splitList ":" . | last | atoi }}
    {{- $rules = append $rules (list (or (lt $port 1) (gt $port 65535)) (printf "kafka.servers: %s has no valid port" .)) }}
  {{- end }}
  {{- range $name, $_ := omit $p.services "ingest" "site" "watchdog" }}
    {{- $replicas := include "keelwatch.replicas" (list $ $name) | int }}
    {{- $rules = concat $rules (list
      (list (and (get $v.components $name).replicas (gt $replicas (int $kafka.partitions))) (printf "components.%s.replicas: workers beyond kafka.partitions would be idle" $name))
      (list (and $v.autoscaling.enabled (has $name (list "dehaze" "detect")) (gt $replicas $most)) (printf "autoscaling.maxReplicas: it is below components.%s.replicas" $name))) }}
  {{- end }}
  {{- range $origin, $watched := $v.sites }}
    {{- $named := and (le (len $origin) 200) (regexMatch "^[a-z0-9]+(([./]|-+)[a-z0-9]+)*$" $origin) }}
    {{- $rules = append $rules (list (not $named) (printf "sites.%s: an origin names Secrets, so use lower-case words joined by / . or -" $origin)) }}
    {{- include "keelwatch.refuseOverlap" (list $watched (dict "origin" "" "key_file" "" "token_file" "") (print "sites." $origin)) }}
  {{- end }}
{{- else }}
  {{- range $name, $given := dict "sites" $v.sites "kafka" $v.kafka.servers "triton" $v.triton.enabled "autoscaling" $v.autoscaling.enabled "ingest" (or $v.ingest.hosts $v.ingest.ingress.enabled) }}
    {{- $rules = append $rules (list $given (print $name ": only the site profile has it")) }}
  {{- end }}
{{- end }}

{{- $faults := list }}
{{- range $rules }}{{ if first . }}{{ $faults = append $faults (last .) }}{{ end }}{{ end }}
{{- with $faults }}{{ fail (print "\n" (join "\n" .)) }}{{ end }}
{{- include "keelwatch.refuseOverlap" (list $v.settings (include "keelwatch.ownSettings" . | fromYaml) "settings") }}
{{- range list "settings" "sites" }}{{ include "keelwatch.refuseUnmounted" (list (get $v .) . $v.secrets) }}{{ end }}
