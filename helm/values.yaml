image:
  # Build it from the Dockerfile, and name the registry that you pushed it to.
  repository: moorage
  tag: ""  # The chart's appVersion if empty.
  pullPolicy: IfNotPresent
  pullSecrets: []  # Names of Secrets.

# One release serves one scope.
scope: default

# What to schedule, of nova, cinder, manila, pods and machines. Rights to nodes, pods, machines
# and their pools are granted only with the last two.
domains: [nova]

# RabbitMQ and PostgreSQL are yours to run. Their URLs come from Secrets in this namespace.
broker: {secret: moorage, key: broker-url}
database: {secret: moorage, key: database-url}

# Any of Moorage's settings, as in a --config file: {hold_seconds: 600}. They go into a ConfigMap,
# so give secret ones through env or envFrom.
settings: {}

# Pipeline specs by name, which add to or override the shipped ones without a restart.
pipelines: {}

kubernetes:
  # What the workers read from this cluster. With none, and no domain that needs the
  # cluster, they get no token and no rights.
  watch: [hypervisors, knowledge, pipelines, cortex-pipelines]

# An inventory from files, instead of or beside Hypervisor objects.
fleet:
  configMap: ""

# For every container: credentials for OpenStack, say, or a CA file for TLS.
env: []
envFrom: []
volumes: []
volumeMounts: []

worker:
  replicas: 2
  resources:
    # No CPU limit: a throttled leader can miss its lease.
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 2Gi}

controllers:
  enabled: true
  replicas: 1
  resources:
    requests: {cpu: 200m, memory: 512Mi}
    limits: {memory: 2Gi}

web:
  enabled: true
  replicas: 2
  # user:password that callers must send. With noAuth, anyone who reaches the Service may write.
  credentials: {secret: moorage, key: web-credentials}
  noAuth: false
  service: {type: ClusterIP, port: 8080, annotations: {}}
  resources:
    requests: {cpu: 200m, memory: 512Mi}
    limits: {memory: 2Gi}

# Copies decisions, reservations and capacity into this namespace, for kubectl.
mirror:
  enabled: true
  resources:
    requests: {cpu: 100m, memory: 512Mi}
    limits: {memory: 2Gi}

# One budget for each part that has more than one replica.
disruptionBudget:
  enabled: true

rbac:
  create: true

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}

monitoring:
  # These two need the Prometheus Operator. `labels` are those that your Prometheus selects by.
  serviceMonitor: {enabled: false, interval: 30s, labels: {}}
  alerts:
    enabled: false
    labels: {}
    # Where you serve docs/operate/runbook.md. Each alert links to its paragraph there.
    runbookUrl: docs/operate/runbook.md
    disabled: []  # Names of alerts to leave out.
  # A ConfigMap for Grafana's sidecar.
  dashboard: {enabled: false, labels: {grafana_dashboard: "1"}}
