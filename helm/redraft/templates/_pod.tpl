{{- /* What the workers' pods and the console's have in common. `container` holds the keys in which they differ. */ -}}
{{- define "redraft.pod" -}}
{{- $secrets := .secrets }}
{{- $container := .container }}
{{- $env := .env }}
{{- with .root -}}
serviceAccountName: {{ .Values.serviceAccount.name | default (include "redraft.fullname" .) }}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  {{- toYaml .Values.podSecurityContext | nindent 2 }}
containers:
  - {{- toYaml $container | nindent 4 }}
    {{- with .Values.image }}
    image: "{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.root.Chart.AppVersion }}{{ end }}"
    imagePullPolicy: {{ .pullPolicy }}
    {{- end }}
    env:
      {{- range $what, $secret := $secrets }}
      - name: REDRAFT_{{ $secret.setting | replace "." "__" | upper }}
        {{- if hasSuffix "_file" $secret.setting }}
        value: /var/run/secrets/redraft/{{ $what }}
        {{- else }}
        valueFrom:
          secretKeyRef: {{ pick $secret "name" "key" | toJson }}
        {{- end }}
      {{- end }}
      {{- with $env }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
    {{- with .Values.envFrom }}
    envFrom:
      {{- toYaml . | nindent 6 }}
    {{- end }}
    securityContext:
      {{- toYaml .Values.securityContext | nindent 6 }}
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
      - {name: config, mountPath: /etc/redraft, readOnly: true}
      - {name: secrets, mountPath: /var/run/secrets/redraft, readOnly: true}
      - {name: tmp, mountPath: /tmp}
      {{- with .Values.extraVolumeMounts }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
volumes:
  - name: config
    configMap:
      name: {{ include "redraft.fullname" . }}
  - name: secrets
    projected:
      defaultMode: 0440
      sources:
        {{- range $what, $secret := $secrets }}
        - secret:
            name: {{ $secret.name | quote }}
            items:
              - {key: {{ $secret.key | quote }}, path: {{ $what }}}
        {{- end }}
  - name: tmp
    emptyDir: {sizeLimit: 256Mi}
  {{- with .Values.extraVolumes }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- range $key, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}
{{- end -}}

{{- /* Of a NetworkPolicy: DNS, the workers, and the rules in the values. */ -}}
{{- define "redraft.egress" -}}
{{- $workers := dict "podSelector" (dict "matchLabels" (include "redraft.selector" . | fromYaml)) }}
{{- with .Values.networkPolicy.egress -}}
egress:
  - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
  {{- prepend . (dict "to" (list $workers) "ports" (list (dict "port" "http" "protocol" "TCP"))) | toYaml | nindent 2 }}
{{- end }}
{{- end -}}
