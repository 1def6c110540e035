{{- if not (or .Values.secrets.apiToken.name (.Values.config.http).token_file) }}
{{- $key := .Values.secrets.apiToken.key }}
{{- $existing := (lookup "v1" "Secret" .Release.Namespace (include "redraft.fullname" .)).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "redraft.metadata" . | nindent 2 }}
data:
  {{ $key | quote }}: {{ get $existing $key | default (randAlphaNum 40 | b64enc) | quote }}
{{- end }}
