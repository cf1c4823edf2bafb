# shore, or site.
profile: ""

# Starts a single Kafka, Postgres and S3 server for each of them that is not given below, and one replica of the rest.
trial: false

image:
  repository: localhost/keelwatch
  tag: "" # The chart's appVersion.
  digest: "" # sha256:...; it wins over the tag.
  pullPolicy: IfNotPresent
  pullSecrets: []

# Each `secret` and `...Secret` below names a Secret that exists in the release's namespace.
postgres:
  host: ""
  port: 5432
  database: "" # Each release needs one of its own.
  sslmode: verify-full
  caSecret: "" # With ca.crt. By default the public authorities are trusted.
  app: {user: keelwatch, secret: "", key: password}
  owner: {user: owner, secret: "", key: password} # Only the setup Job has it.

s3:
  bucket: "" # Each release needs one of its own.
  endpoint: "" # For a server that is not Amazon's.
  region: us-east-1
  secret: "" # With AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Or give a role in serviceAccount.annotations.
  caSecret: ""

kafka: # Site only.
  servers: [] # HOST:PORT
  prefix: "" # Of topics and consumer groups. By default NAMESPACE-RELEASE.
  partitions: 6 # The most workers of one service. It cannot change later.
  tls: true
  caSecret: ""
  clientSecret: "" # With tls.crt and tls.key.
  sasl: {mechanism: SCRAM-SHA-512, user: "", secret: "", key: password}

# Site only. By origin, the name of the site's log: its name, cameras, holds, navigation, alerts, uplink and retention.
#   fleet/aurora:
#     name: MV Aurora
#     uplink: {shore: "uplink.example.com:443", token_file: /secrets/aurora/invitation}
sites: {}

# Anything else for shore.yaml or services.yaml, such as `holder` or `analysis`.
settings: {}

# By name, the text of files to lie beside those settings, such as a hold's layout. Every pod can read them.
files: {}

# Secrets that `sites` or `settings` refer to. Each is mounted at /secrets/NAME, in the site, watchdog and shore pods alone.
secrets: []

# A Job makes the keys, tokens and trial passwords that are missing. It can create Secrets, but not read or change any.
makeSecrets: true

uplink: # Shore only. TLS is passed through, as shore must see each site's certificate.
  hosts: [] # What sites dial.
  service: {type: ClusterIP, port: 7443, annotations: {}}
  ingress: {enabled: false, className: "", annotations: {}}
  gateway: {parentRefs: []} # Makes a TLSRoute.

console: # Shore only. The proxy ends TLS.
  host: ""
  ingress: {enabled: false, className: "", annotations: {}, tlsSecret: ""}
  gateway: {parentRefs: []} # Makes an HTTPRoute. Name an HTTPS listener.

ingest: # Site only: the gRPC API for pushed pictures. TLS is passed through.
  hosts: []
  tlsSecret: "" # With tls.crt and tls.key. By default a self-signed one is made.
  service: {type: ClusterIP, port: 7070, annotations: {}}
  ingress: {enabled: false, className: "", annotations: {}}
  gateway: {parentRefs: []}

triton: # Site only. Without it, detect runs the models itself.
  enabled: false
  gpus: 0 # For each replica. With none it runs on the CPU.
  backend: onnxruntime # Or python, in an image of yours that has openvino and NumPy 1.

autoscaling: # Site only: dehaze and detect, on consumer lag. It needs KEDA.
  enabled: false
  maxReplicas: 0 # 0 is kafka.partitions.
  frames: 50 # Waiting, for each replica.
  stills: 10

monitoring:
  prometheus: false # A PodMonitor and a PrometheusRule, for the Prometheus Operator.
  dashboard: false # A ConfigMap for Grafana's sidecar.
  labels: {}

networkPolicy: # Each list holds NetworkPolicy peers.
  enabled: true
  proxies: [] # The ingress controller or gateway, which alone may reach the console.
  monitors: [] # Prometheus.
  autoscalers: [] # KEDA, which must reach a trial's Kafka.
  clients: [] # Of the uplink and ingest, which authenticate them. Empty is anyone.
  outbound: # Where your servers, cameras and webhooks are. The exceptions are the clouds' metadata services.
    - namespaceSelector: {}
    - ipBlock: {cidr: 0.0.0.0/0, except: [169.254.0.0/16]}
    - ipBlock: {cidr: "::/0", except: ["fe80::/10", "fd00:ec2::/32"]}
  morePorts: [] # Besides those of your servers: for brokers that advertise another port, or an HTTP proxy.

serviceAccount:
  annotations: {}

# For every pod: nodeSelector, tolerations, affinity, priorityClassName, labels, annotations, securityContext, env,
# volumes and volumeMounts.
pods: {}

# The same for one component, and its replicas: 2 by default, but 1 in a trial. There is one site pod and one watchdog.
components:
  shore:
    resources: {requests: {cpu: 500m, memory: 512Mi}, limits: {memory: 2Gi}}
  site:
    resources: {requests: {cpu: 500m, memory: 512Mi}, limits: {memory: 4Gi}}
  watchdog: # Tells the crew when the site pod has stopped, so it prefers another node.
    resources: {requests: {cpu: 50m, memory: 192Mi}, limits: {memory: 1Gi}}
    affinity:
      podAntiAffinity:
        preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector: {matchLabels: {app.kubernetes.io/name: keelwatch, app.kubernetes.io/component: site}}
  ingest:
    resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 2Gi}}
  dehaze:
    resources: {requests: {cpu: 250m, memory: 384Mi}, limits: {memory: 2Gi}}
  detect:
    resources: {requests: {cpu: 500m, memory: 512Mi}, limits: {memory: 3Gi}}
  thermal:
    resources: {requests: {cpu: 50m, memory: 192Mi}, limits: {memory: 1Gi}}
  dri:
    resources: {requests: {cpu: 50m, memory: 192Mi}, limits: {memory: 1Gi}}
  incidents:
    resources: {requests: {cpu: 50m, memory: 192Mi}, limits: {memory: 1Gi}}
  signer:
    resources: {requests: {cpu: 50m, memory: 192Mi}, limits: {memory: 1Gi}}
  jobs:
    resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 1Gi}}
  triton:
    image: nvcr.io/nvidia/tritonserver:25.07-py3
    resources: {requests: {cpu: "1", memory: 1Gi}, limits: {memory: 8Gi}}
  # A trial's servers, which also take storageClassName.
  kafka:
    image: docker.io/apache/kafka:4.4.0
    storage: 20Gi
    resources: {requests: {cpu: 250m, memory: 768Mi}, limits: {memory: 2Gi}}
  postgres:
    image: docker.io/library/postgres:17-bookworm
    storage: 10Gi
    resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 1Gi}}
  s3:
    image: docker.io/chrislusf/seaweedfs:4.18
    storage: 60Gi
    resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 2Gi}}
