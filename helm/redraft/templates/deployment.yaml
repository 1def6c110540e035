{{- $config := include "redraft.config" . }}
{{- $secrets := include "redraft.secrets" . | fromYaml }}
{{- $gibibytes := div (include "redraft.memory" . | int64 | default 4294967296) 1073741824 }}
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
        {{- merge (dict "checksum/config" (sha256sum $config)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ .Values.serviceAccount.name | default (include "redraft.fullname" .) }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds | default (add 60 (mul 30 $gibibytes)) }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: redraft
          {{- with .Values.image }}
          image: "{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}"
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args: [serve, --config, /etc/redraft/redraft.yaml]
          ports:
            - name: http
              containerPort: {{ (fromYaml $config).http.port }}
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
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with .Values.envFrom }}
          envFrom:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- range $probe, $path := dict "startup" "/healthz" "liveness" "/healthz" "readiness" "/readyz" }}
          {{ $probe }}Probe:
            httpGet: {path: {{ $path }}, port: http}
            {{- get $.Values.probes $probe | toYaml | nindent 12 }}
          {{- end }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/redraft, readOnly: true}
            - {name: secrets, mountPath: /var/run/secrets/redraft, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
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
        {{- toYaml . | nindent 8 }}
        {{- end }}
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
      {{- range $key, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
