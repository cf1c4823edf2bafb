{{/*
Takes what keelwatch.pod does. These Jobs are no hooks: one before the install would find no trial server, and one
after it would never run under --wait. A Job cannot be changed, so each revision and each content has its own name.
*/}}
{{- define "keelwatch.job" }}
{{- $pod := include "keelwatch.pod" (merge . (dict "options" "jobs" "spec" (dict "restartPolicy" "OnFailure"))) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- $name := printf "%s-%s" .component (print $pod .root.Release.Revision | sha256sum | trunc 8) }}
  {{- include "keelwatch.metadata" (list .root $name .component) | nindent 2 }}
spec:
  backoffLimit: 20
  template:
    {{- $pod | nindent 4 }}
{{- end }}

{{- $p := include "keelwatch.plan" . | fromYaml }}{{ $config := print "/etc/keelwatch/" $p.file }}
{{- include "keelwatch.job" (dict "root" . "component" "setup" "needs" (append $p.setup "settings")
  "container" (dict "args" (list $p.command "setup" "--no-keys" "--config" $config))) }}

{{- if .Values.makeSecrets }}
{{- $account := print .Release.Name "-secrets" }}
{{- include "keelwatch.job" (dict "root" . "component" "secrets" "needs" (list "scripts") "spec" (dict "serviceAccountName" $account)
  "container" (dict "command" (list "python" "/scripts/make_secrets.py" "--release" .Release.Name) "args" $p.made)) }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "keelwatch.metadata" (list . "secrets" "secrets") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "keelwatch.metadata" (list . "secrets" "secrets") | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "keelwatch.metadata" (list . "secrets" "secrets") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $account }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
