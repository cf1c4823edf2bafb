apiVersion: v1
kind: Secret
metadata:
  {{- include "keelwatch.metadata" (list . "settings" "") | nindent 2 }}
data:
  {{- include "keelwatch.settings" . | trim | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "keelwatch.metadata" (list . "scripts" "") | nindent 2 }}
data:
  {{- (.Files.Glob "files/*.{py,sh}").AsConfig | nindent 2 }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "keelwatch.metadata" (list . "" "") | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
automountServiceAccountToken: false
