{{- if and .Values.keda.enabled (not .Values.keda.triggers) }}
{{- $login := include "redraft.kedaLogin" . | fromYaml }}
{{- if $login.secrets }}
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  {{- include "redraft.metadata" . | nindent 2 }}
spec:
  secretTargetRef:
    {{- toYaml $login.secrets | nindent 4 }}
  {{- with $login.plain }}
  configMapTargetRef:
    {{- range $key, $_ := . }}
    - {parameter: {{ $key }}, name: {{ include "redraft.fullname" $ }}, key: {{ $key }}}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
