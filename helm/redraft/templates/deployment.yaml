{{- $config := include "redraft.config" . }}
{{- $secrets := include "redraft.secrets" . | fromYaml }}
{{- $gibibytes := div (include "redraft.memory" . | int64 | default 4294967296) 1073741824 }}
{{- $container := dict "name" "redraft" "args" (list "serve" "--config" "/etc/redraft/redraft.yaml") "resources" .Values.resources }}
{{- $_ := set $container "ports" (list (dict "name" "http" "containerPort" (fromYaml $config).http.port)) }}
{{- range $probe, $path := dict "startup" "/healthz" "liveness" "/healthz" "readiness" "/readyz" }}
{{- $_ = set $container (printf "%sProbe" $probe) (merge (dict "httpGet" (dict "path" $path "port" "http")) (get $.Values.probes $probe)) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "redraft.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.keda.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    {{- eq .Values.strategy.type "Recreate" | ternary (pick .Values.strategy "type") .Values.strategy | toYaml | nindent 4 }}
  minReadySeconds: {{ .Values.minReadySeconds }}
  selector:
    matchLabels:
      {{- include "redraft.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "redraft.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/config" (omit (fromYaml $config) "console" | toYaml | sha256sum)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- include "redraft.pod" (dict "root" . "container" $container "secrets" $secrets "env" .Values.env) | nindent 6 }}
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds | default (add 60 (mul 30 $gibibytes)) }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "redraft.selector" $ | nindent 14 }}
        {{- end }}
