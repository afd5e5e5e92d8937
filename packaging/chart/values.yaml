# The URL at which DPUs reach this cluster's API server. It has no default, since the only one that
# a Pod is told of is a Service's, which works only inside the cluster.
operatorServer: ""

image:
  repository: localhost/nimbus-controller  # The name in the archive that scripts/image makes.
  tag: ""  # The chart's appVersion, if empty.
  pullPolicy: IfNotPresent
  pullSecrets: []

replicas: 2
leaseSeconds: 10

# BMCs fetch DPUs' bundles from the leader's own address: its Node's, or with `false` its Pod's.
hostNetwork: true
ipFamily: IPv4  # Of that address.
bundlePort: 9464
metricsPort: 9463

cacheSize: 20Gi  # For firmware and bundles.
resources:
  requests: {cpu: 100m, memory: 300Mi}
nodeSelector: {}
tolerations: []
priorityClassName: ""

# The server of Machines' serial consoles. It takes each BMC's one session of Serial over LAN.
console:
  enabled: false
  port: 8445
  advertise: ""  # The HOST:PORT at which tenants reach it; its own address if empty.
  claimName: ""  # A PersistentVolumeClaim for the logs. Without one, they end with the Pod.

# A PodMonitor, and alerts.yaml as a PrometheusRule.
prometheusOperator:
  enabled: false
  labels: {}  # Those that your Prometheus selects them by.
