{{- if .Values.networkPolicy.enabled }}
{{- $workers := dict "podSelector" (dict "matchLabels" (include "redraft.selector" . | fromYaml)) }}
{{- $callers := prepend .Values.networkPolicy.from $workers }}
{{- if .Values.console.enabled }}
{{- $callers = append $callers (dict "podSelector" (dict "matchLabels" (include "redraft.console.selector" . | fromYaml))) }}
{{- end }}
{{- $http := list (dict "port" "http" "protocol" "TCP") }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "redraft.metadata" . | nindent 2 }}
spec:
  {{- toYaml $workers | nindent 2 }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  ingress:
    {{- list (dict "from" $callers "ports" $http) | toYaml | nindent 4 }}
  {{- include "redraft.egress" . | nindent 2 }}
{{- end }}
