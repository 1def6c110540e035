{{- /* A quantity such as 4Gi, in bytes. */ -}}
{{- define "redraft.bytes" -}}
{{- $units := dict "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 -}}
{{- $unit := regexFind "[kKMGT]i?$" (toString .) -}}
{{- mulf (toString . | trimSuffix $unit) (get $units $unit | default 1) | int64 -}}
{{- end -}}

{{- /* The memory limit in bytes, or 0 if there is none. */ -}}
{{- define "redraft.memory" -}}
{{- include "redraft.bytes" (((.Values.resources).limits).memory | default 0) -}}
{{- end -}}

{{- /* The configuration file: `config`, with the chart's defaults for what it leaves out. */ -}}
{{- define "redraft.config" -}}
{{- $config := deepCopy .Values.config -}}
{{- $_ := required "Set config.kafka.bootstrap_servers to your Kafka's address." ($config.kafka).bootstrap_servers -}}
{{- $sections := dict "kafka.sasl" ($config.kafka).sasl "kafka.tls" ($config.kafka).tls "http" $config.http "console" $config.console "input.registry" ($config.input).registry "input.registry.tls" (($config.input).registry).tls -}}
{{- range $path, $section := $sections -}}
  {{- range $key := list "password" "key_password" "token" -}}
    {{- if and (kindIs "map" $section) (get $section $key) -}}
      {{- fail (printf "config.%s.%s would be readable in a ConfigMap. Put it in a Secret, and name that under `secrets`." $path $key) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{- $_ = set $config "name" ($config.name | default (printf "%s.%s" .Release.Namespace .Release.Name)) -}}
{{- /* Probes and other workers come to the pod's own address. */ -}}
{{- $http := omit ($config.http | default dict) "url" -}}
{{- if ne ($http.host | toString) "::" }}{{ $http = omit $http "host" }}{{ end -}}
{{- $_ = set $config "http" (set $http "port" ($http.port | default 8000)) -}}

{{- with $memory := include "redraft.memory" . | int64 -}}
  {{- if lt $memory 536870912 }}{{ fail "resources.limits.memory must be at least 512Mi." }}{{ end -}}
  {{- /* The pod's cgroup would say the same, but a sandboxed runtime may hide it. */ -}}
  {{- $_ = set $config "limits" (mergeOverwrite (dict "memory" $memory) ($config.limits | default dict)) -}}
  {{- if gt (int64 $config.limits.waiting_bytes) (div $memory 2) -}}
    {{- fail "config.limits.waiting_bytes is over half of resources.limits.memory. Raise the limit: the models need the other half." -}}
  {{- end -}}
{{- end -}}
{{- toYaml $config -}}
{{- end -}}

{{- /* The Secret keys in use, by what each is, such as kafka-ca. */ -}}
{{- define "redraft.secrets" -}}
{{- $token := .Values.secrets.apiToken -}}
{{- $found := dict -}}
{{- if or $token.name (not (.Values.config.http).token_file) -}}
  {{- $_ := set $found "api-token" (dict "name" ($token.name | default (include "redraft.fullname" .)) "key" $token.key "setting" "http.token_file") -}}
{{- end -}}
{{- $tls := dict "ca" "ca_file" "cert" "cert_file" "key" "key_file" "keyPassword" "key_password_file" -}}
{{- $login := dict "username" "username" "password" "password_file" "token" "token_file" -}}
{{- $places := dict "kafka" (list "kafka.tls" "kafka.sasl") "registry" (list "input.registry.tls" "input.registry") -}}
{{- range $party, $place := $places -}}
  {{- $given := get $.Values.secrets $party -}}
  {{- range $what, $secret := $given -}}
    {{- with $secret.name | default (eq $what "key" | ternary $given.cert.name "") -}}
      {{- $isLogin := hasKey $login $what -}}
      {{- if and (eq $party "registry") (not (($.Values.config.input).registry).url) -}}
        {{- fail (printf "secrets.registry.%s needs config.input.registry.url." $what) -}}
      {{- else if and (eq $party "kafka") $isLogin (not ($.Values.config.kafka.sasl).mechanism) -}}
        {{- fail (printf "secrets.kafka.%s needs config.kafka.sasl.mechanism." $what) -}}
      {{- end -}}
      {{- $setting := printf "%s.%s" ($isLogin | ternary (last $place) (first $place)) (get ($isLogin | ternary $login $tls) $what) -}}
      {{- $_ := set $found (printf "%s-%s" $party $what) (dict "name" . "key" $secret.key "setting" $setting) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- toYaml $found -}}
{{- end -}}
