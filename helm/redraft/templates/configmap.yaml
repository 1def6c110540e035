apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "redraft.metadata" . | nindent 2 }}
data:
  redraft.yaml: |
    {{- include "redraft.config" . | nindent 4 }}
  {{- if and .Values.keda.enabled (not .Values.keda.triggers) }}
  {{- with (include "redraft.kedaLogin" . | fromYaml).plain }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  {{- end }}
