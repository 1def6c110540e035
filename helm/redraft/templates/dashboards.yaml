{{- if .Values.dashboards.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- $namespace := .Values.dashboards.namespace }}
  name: {{ with $namespace }}{{ $.Release.Namespace }}-{{ end }}{{ include "redraft.fullname" . }}-dashboards
  namespace: {{ $namespace | default .Release.Namespace | quote }}
  labels:
    {{- merge (include "redraft.labels" . | fromYaml) .Values.dashboards.labels | toYaml | nindent 4 }}
  {{- with .Values.dashboards.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  {{- (.Files.Glob "dashboards/*.json").AsConfig | nindent 2 }}
{{- end }}
