{{- define "redraft.fullname" -}}
{{- $name := contains "redraft" .Release.Name | ternary .Release.Name (printf "%s-redraft" .Release.Name) -}}
{{- /* A Service's name starts with a letter, and has no dots. */ -}}
{{- if not (regexMatch "^[a-z][a-z0-9-]*$" $name) -}}
{{- $name = printf "r-%s-%s" (replace "." "-" .Release.Name) (sha256sum .Release.Name | trunc 6) -}}
{{- end -}}
{{- .Values.fullnameOverride | default $name -}}
{{- end -}}

{{- define "redraft.selector" -}}
app.kubernetes.io/name: redraft
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "redraft.labels" -}}
{{ include "redraft.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end -}}

{{- define "redraft.console.name" -}}
{{ include "redraft.fullname" . | trunc 55 | trimSuffix "-" }}-console
{{- end -}}

{{- /* With a name of its own, so that nothing which selects the workers selects it. */ -}}
{{- define "redraft.console.selector" -}}
app.kubernetes.io/name: redraft-console
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "redraft.metadata" -}}
name: {{ include "redraft.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "redraft.labels" . | nindent 2 }}
{{- end -}}
