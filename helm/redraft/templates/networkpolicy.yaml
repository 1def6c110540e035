{{- if .Values.networkPolicy.enabled }}
{{- $workers := dict "podSelector" (dict "matchLabels" (include "redraft.selector" . | fromYaml)) }}
{{- $http := list (dict "port" "http" "protocol" "TCP") }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "redraft.metadata" . | nindent 2 }}
spec:
  {{- toYaml $workers | nindent 2 }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  ingress:
    {{- list (dict "from" (prepend .Values.networkPolicy.from $workers) "ports" $http) | toYaml | nindent 4 }}
  {{- with .Values.networkPolicy.egress }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- prepend . (dict "to" (list $workers) "ports" $http) | toYaml | nindent 4 }}
  {{- end }}
{{- end }}
