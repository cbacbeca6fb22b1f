image:
  # Required. Build deploy/image and push it to a registry of yours.
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# 1, 3, 5 or 7. Before lowering it, see docs/deploy.md.
replicas: 3

tls:
  # Without TLS, whoever reaches a node may do everything, and the status page refuses the
  # Service's name with 421: reach it by port-forward or by IP address.
  enabled: true
  # A secret with a node's directory from `dfnode certs`. The default is NAME-node.
  secretName: ""
  # Has cert-manager issue and renew the certificates that the chart's pods use, into the secrets named here.
  certManager:
    enabled: false
    # Required. It must put its CA in ca.crt, and serve nobody else: its certificates hold the cluster.
    issuerRef: {}
    # A secret with the file gossip.key, which no CA makes. The default is NAME-gossip.
    gossipSecretName: ""

# A node keeps its state within a quarter of the memory limit, which must be at least 512Mi.
# A CPU limit would stall heartbeats, and so cause elections.
resources:
  requests: {cpu: 500m, memory: 2Gi}
  limits: {memory: 2Gi}

# Kubernetes lets neither change after the first install.
storage:
  # Twice the memory limit, or more.
  size: 8Gi
  # Every write is synced, so choose SSDs. The default is the cluster's.
  className: ""

# "required" puts each node on a host of its own. "preferred" also fits a cluster with fewer hosts.
antiAffinity: required
nodeSelector: {}
tolerations: []
priorityClassName: ""
podAnnotations: {}
podLabels: {}
clusterDomain: cluster.local

# Further flags of `dfnode serve`, such as --election-timeout=2s.
extraArgs: []
# These are added to the nodes' pods as they are.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# A CronJob that runs `dfnode snapshot save`.
backup:
  enabled: false
  schedule: "0 3 * * *"
  # Required: a claim that user 65532 can write to. The latest backup is dfnode.backup, and the one before dfnode.backup.1.
  claim: ""
  keep: 7
  # With TLS, a secret with an admin's credential. The default is NAME-backup.
  secretName: ""
  resources:
    requests: {cpu: 100m, memory: 128Mi}

networkPolicy:
  # Opens the Raft port to the nodes alone.
  enabled: true
  # NetworkPolicy peers that may reach the other ports, Prometheus included. Empty admits all.
  clients: []

# These need the Prometheus operator.
monitoring:
  podMonitor: false
  # With TLS, a secret with a client's certificate. The default is NAME-prometheus.
  secretName: ""
  # --set-file monitoring.rules=deploy/prometheus/alerts.yml
  rules: ""
  # Labels by which your Prometheus selects monitors and rules.
  labels: {}

# An elastic training job. It needs Kubernetes 1.31.
exampleJob:
  enabled: false
  # Required: an image with Python and PyTorch. It needs nothing of dfnode.
  image: ""
  # Required: --set-file exampleJob.script=examples/elastic_ddp/train.py
  script: ""
  args: [--checkpoint=/checkpoints/ddp.pt]
  # Required: a ReadWriteMany claim that user 65532 can write to. It is mounted at /checkpoints.
  checkpointClaim: ""
  # With TLS, a secret with a credential that may write example/. The default is NAME-example.
  secretName: ""
  minTasks: 2
  maxTasks: 4
  procsPerTask: 1
  maxRestarts: 3
  resources: {}
