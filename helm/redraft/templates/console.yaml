{{- if .Values.console.enabled }}
{{- $own := .Values.console }}
{{- $config := include "redraft.config" . }}
{{- $name := include "redraft.console.name" . }}
{{- $selector := include "redraft.console.selector" . | fromYaml }}
{{- $labels := merge (deepCopy $selector) (include "redraft.labels" . | fromYaml) }}
{{- $metadata := dict "name" $name "namespace" .Release.Namespace "labels" $labels }}
{{- $needsToken := not (or (.Values.config.console).proxy (.Values.config.console).token_file) }}

{{- $values := mergeOverwrite (deepCopy .Values) (dict "secrets" (dict "kafka" $own.kafka)) }}
{{- $secrets := include "redraft.secrets" (dict "Values" $values "Release" .Release) | fromYaml }}
{{- if $needsToken }}
{{- $_ := set $secrets "console-token" (dict "name" ($own.token.name | default $name) "key" $own.token.key "setting" "console.token_file") }}
{{- end }}

{{- $workers := printf "http://%s:%d" (include "redraft.fullname" .) (int .Values.service.port) }}
{{- $host := eq ((.Values.config.http).host | toString) "::" | ternary "::" "0.0.0.0" }}
{{- $container := dict "name" "console" "resources" $own.resources "ports" (list (dict "name" "http" "containerPort" 8080)) }}
{{- $_ := set $container "args" (list "console" "--config" "/etc/redraft/redraft.yaml" "--host" $host "--port" "8080" "--url" $workers) }}
{{- range $probe, $timing := .Values.probes }}
{{- $_ = set $container (printf "%sProbe" $probe) (merge (dict "httpGet" (dict "path" "/healthz" "port" "http")) $timing) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  # A search for a record runs in the pod that was asked, and the browser comes back for its result.
  replicas: 1
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (deepCopy $labels) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/config" (sha256sum $config)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- include "redraft.pod" (dict "root" . "container" $container "secrets" $secrets "env" .Values.env) | nindent 6 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  selector:
    {{- toYaml $selector | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
{{- if and $needsToken (not $own.token.name) }}
{{- $existing := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- toYaml $metadata | nindent 2 }}
data:
  {{ $own.token.key | quote }}: {{ get $existing $own.token.key | default (randAlphaNum 40 | b64enc) | quote }}
{{- end }}
{{- if .Values.networkPolicy.enabled }}
{{- $http := list (dict "port" "http" "protocol" "TCP") }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  {{- with $own.from }}
  ingress:
    {{- list (dict "from" . "ports" $http) | toYaml | nindent 4 }}
  {{- end }}
  {{- include "redraft.egress" . | nindent 2 }}
{{- end }}
{{- end }}
