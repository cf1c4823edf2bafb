{{- /* The new image reads the new settings before an upgrade touches anything, so that a typo stops no watch. */}}
{{- if .Release.IsUpgrade }}
{{- $p := include "keelwatch.plan" . | fromYaml }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "keelwatch.metadata" (list . "check" "check") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
data:
  {{- include "keelwatch.settings" . | trim | nindent 2 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "keelwatch.metadata" (list . "check" "check") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  template:
    {{- include "keelwatch.pod" (dict "root" . "component" "check" "options" "jobs" "needs" (list "settings")
      "settings" (print .Release.Name "-check") "spec" (dict "restartPolicy" "Never")
      "container" (dict "args" (list $p.command "check" "--config" (print "/etc/keelwatch/" $p.file)))) | nindent 4 }}
{{- end }}
