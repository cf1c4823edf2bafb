{{/* (root, name, ingress values, annotations, hosts, port's name) */}}
{{- define "keelwatch.ingress" }}
{{- $ := first . }}{{ $name := index . 1 }}{{ $ingress := index . 2 }}{{ $port := last . }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "keelwatch.metadata" (list $ $name "") | nindent 2 }}
  annotations: {{ merge dict $ingress.annotations (index . 3) | toJson }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: {{ index . 4 | toJson }}
      {{- with $ingress.tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    {{- range index . 4 }}
    - host: {{ quote . }}
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: {{ $.Release.Name }}-{{ $name }}, port: {name: {{ $port }}}}}}
    {{- end }}
{{- end }}

{{/* (root, name, kind, gateway values, hosts, port) */}}
{{- define "keelwatch.route" }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: {{ index . 2 }}
metadata:
  {{- include "keelwatch.metadata" (list (first .) (index . 1) "") | nindent 2 }}
spec:
  parentRefs: {{ (index . 3).parentRefs | toJson }}
  hostnames: {{ index . 4 | toJson }}
  rules:
    - backendRefs: [{name: {{ (first .).Release.Name }}-{{ index . 1 }}, port: {{ last . }}}]
{{- end }}

{{- $p := include "keelwatch.plan" . | fromYaml }}{{ $name := $p.door.name }}{{ $door := get .Values $name }}
apiVersion: v1
kind: Service
metadata:
  {{- include "keelwatch.metadata" (list . $name $p.door.component) | nindent 2 }}
  annotations: {{ toJson $door.service.annotations }}
spec:
  type: {{ $door.service.type }}
  selector:
    {{- include "keelwatch.selector" (list . $p.door.component) | nindent 4 }}
  ports:
    - {name: tls, port: {{ $door.service.port }}, targetPort: {{ $name }}}
{{- if $door.ingress.enabled }}
  {{- $passthrough := dict "nginx.ingress.kubernetes.io/ssl-passthrough" "true" "haproxy.org/ssl-passthrough" "true" }}
  {{- include "keelwatch.ingress" (list . $name $door.ingress $passthrough $door.hosts "tls") }}
{{- end }}
{{- if $door.gateway.parentRefs }}
  {{- include "keelwatch.route" (list . $name "TLSRoute" $door.gateway $door.hosts $door.service.port) }}
{{- end }}

{{- if not $p.site }}{{ with .Values.console }}
  {{- include "keelwatch.service" (list $ "console" "shore" (dict "http" 8080 "grpc" 8081)) }}
  {{- if .ingress.enabled }}
    {{- /* Live events are a long reply, and shore limits uploads itself. */}}
    {{- $streaming := dict
      "nginx.ingress.kubernetes.io/proxy-buffering" "off"
      "nginx.ingress.kubernetes.io/proxy-request-buffering" "off"
      "nginx.ingress.kubernetes.io/proxy-body-size" "0" }}
    {{- include "keelwatch.ingress" (list $ "console" .ingress $streaming (list .host) "http") }}
  {{- end }}
  {{- if .gateway.parentRefs }}
    {{- include "keelwatch.route" (list $ "console" "HTTPRoute" .gateway (list .host) 8080) }}
      timeouts: {request: 0s}
  {{- end }}
{{- end }}{{ end }}
