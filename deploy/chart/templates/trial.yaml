{{- $p := include "keelwatch.plan" . | fromYaml }}
{{- $tcp := dict "tcpSocket" (dict "port" "server") }}
{{- $servers := dict
  "kafka" (dict "user" 1000 "data" "/var/lib/kafka/data" "needs" (list "scripts" "kafka") "probe" $tcp
    "command" (list "sh" "/scripts/kafka.sh" (printf "%s-kafka.%s.svc" .Release.Name .Release.Namespace)))
  "postgres" (dict "user" 999 "data" "/var/lib/postgresql/data" "needs" (list "scripts" "postgres" "owner")
    "probe" (dict "exec" (dict "command" (list "pg_isready" "-h" "127.0.0.1" "-U" "owner" "-d" "keelwatch")))
    "command" (list "sh" "/scripts/postgres.sh"))
  "s3" (dict "user" 1000 "data" "/data" "needs" (list "s3") "probe" $tcp
    "command" (list "weed" "-logtostderr" "server" "-dir=/data" "-ip=127.0.0.1" "-s3" "-s3.ip.bind=0.0.0.0" "-s3.port.iceberg=0"
      "-master.telemetry=false" "-master.volumeSizeLimitMB=256" "-volume.max=0")) }}
{{- range $name, $port := $p.bundled }}
{{- $server := get $servers $name }}{{ $options := get $.Values.components $name }}
{{- $container := merge (include "keelwatch.probes" (list $server.probe $server.probe) | fromYaml) (dict
  "command" $server.command
  "ports" (list (dict "name" "server" "containerPort" $port))
  "volumeMounts" (list (dict "name" "data" "mountPath" $server.data))) }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "keelwatch.metadata" (list $ $name $name) | nindent 2 }}
spec:
  serviceName: {{ $.Release.Name }}-{{ $name }}
  selector:
    matchLabels:
      {{- include "keelwatch.selector" (list $ $name) | nindent 6 }}
  template:
    {{- include "keelwatch.pod" (dict "root" $ "component" $name "container" $container "needs" $server.needs "user" $server.user) | nindent 4 }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ $options.storage }}}}
        {{- with $options.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
{{- include "keelwatch.service" (list $ $name $name (dict "server" $port)) }}
{{- end }}
