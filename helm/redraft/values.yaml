# Redraft's own configuration file: see docs/reference/configuration.md.
# The chart fills in what you leave out of these:
#   name                  NAMESPACE.RELEASE, so that no two releases share topics or a consumer group
#   limits.memory         resources.limits.memory, from which a worker derives every bound
config:
  kafka:
    bootstrap_servers: kafka:9092
  model: {}
    # rule: amount > 500 and not verified

# Keys of Secrets that exist in the release's namespace. One is used if it has a name.
secrets:
  kafka:
    ca: {name: "", key: ca.crt}
    cert: {name: "", key: tls.crt}
    # In the certificate's Secret, unless named.
    key: {name: "", key: tls.key}
    keyPassword: {name: "", key: password}
    # These three need config.kafka.sasl.mechanism.
    username: {name: "", key: username}
    password: {name: "", key: password}
    token: {name: "", key: token}
  # These need config.input.registry.url.
  registry:
    ca: {name: "", key: ca.crt}
    cert: {name: "", key: tls.crt}
    key: {name: "", key: tls.key}
    keyPassword: {name: "", key: password}
    username: {name: "", key: username}
    password: {name: "", key: password}
    token: {name: "", key: token}
  # Workers need it to answer for each other's tenants. With no name, the chart makes a random one.
  apiToken: {name: "", key: token}

image:
  # Build docker/Dockerfile, and push it where your cluster can pull it.
  repository: redraft
  # The chart's appVersion, if empty.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Workers beyond the number of tasks (4, unless set) stay idle.
replicas: 2

resources:
  # A worker uses about one core at most.
  requests: {cpu: 500m, memory: 2Gi}
  limits: {memory: 4Gi}

# An old worker goes only when a new one is ready, which is when every task is in service.
strategy:
  type: RollingUpdate
  rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
minReadySeconds: 10
# A worker snapshots its tasks when it stops. If empty: 60, plus 30 for each GiB of the memory limit.
terminationGracePeriodSeconds: ""

# A restore or an outage of Kafka makes a worker unready, and never fails the other two.
probes:
  startup: {periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 120}
  liveness: {periodSeconds: 10, timeoutSeconds: 10, failureThreshold: 6}
  readiness: {periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 3}

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# These meet the restricted Pod Security Standard. On OpenShift, set the three ids to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

serviceAccount:
  # The chart makes one, unless you name your own. Redraft never calls the Kubernetes API.
  name: ""
  annotations: {}

service:
  port: 8000
  annotations: {}

networkPolicy:
  enabled: true
  # Who may reach the HTTP port, besides the workers. /metrics needs no token, and names tenants.
  from:
    - podSelector: {}
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  # Egress is open while this is empty. Otherwise it is these rules, DNS and the other workers.
  egress: []

# The rule owners' web pages: see docs/guides/console.md. Its url, proxy and read_only go under config.console.
console:
  enabled: false
  # What people sign in with, unless config.console.proxy is set. With no name, the chart makes a random one.
  token: {name: "", key: token}
  # Keys as in secrets.kafka, for a login that has only an operator's rights. The others are the workers'.
  kafka: {}
  # Who may reach it, such as your ingress controller or proxy. While this is empty, only port-forward can.
  from: []
  resources:
    requests: {cpu: 50m, memory: 256Mi}
    limits: {memory: 1Gi}

serviceMonitor:
  enabled: false
  # Whatever your Prometheus selects by, such as {release: kube-prometheus-stack}.
  labels: {}
  interval: 15s

prometheusRule:
  # The alerts select the series that the ServiceMonitor gives: job is the Service's name.
  enabled: false
  labels: {}
  # Added to every alert, for routing.
  alertLabels: {}
  # Names of alerts to leave out.
  disabled: []
  # Where your people can read docs/guides/runbook.md.
  runbookUrl: docs/guides/runbook.md

dashboards:
  # ConfigMaps for Grafana's sidecar. They show every release, so enable them in only one.
  enabled: false
  labels: {grafana_dashboard: "1"}
  annotations: {}
  # The release's, if empty.
  namespace: ""

keda:
  # Scales from `replicas` up to maxReplicas on the instances topic's lag. Needs KEDA 2.13 or later.
  enabled: false
  # At most the number of tasks.
  maxReplicas: 4
  # Unread records for each worker.
  lagThreshold: 100000
  # Every change moves tasks, so shrink slowly.
  scaleDownSeconds: 900
  # If given, these replace the chart's Kafka trigger.
  triggers: []

fullnameOverride: ""
env: []
envFrom: []
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# If empty, workers spread over nodes where they can.
topologySpreadConstraints: []
