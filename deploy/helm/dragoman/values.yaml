image:
  repository: dragoman # Build it from the Dockerfile and push it to your registry.
  tag: latest
  pullPolicy: IfNotPresent
  pullSecrets: []

replicas: 2 # Ignored with autoscaling.

# With neither a name nor languages: the image's own models, or else all of Firefox's. A pod that cannot
# reach their list then serves t5-small, whatever the others do; `languages: [all]` makes it fail instead.
model:
  name: "" # A name on the hub or a folder under /models.
  # As [en, de, ja] or [all]: every direction among them, each fetched at its first use.
  languages: []
  revision: ""
  offline: false
  # What is mounted at /models: emptyDir (each pod downloads), claim, or image (a baked model).
  volume: emptyDir
  claimName: "" # Shared by all pods, so it must allow many nodes.
  # Asked of the node for an emptyDir, unless `name` is the only model. All of Firefox's take about 3 GB,
  # one of OPUS-MT's 0.3 to 0.9, and M2M100 1.9.
  storage: 6Gi
  loadSeconds: 600 # How long a rollout waits for a download and a load.

# LibreTranslate's clients download a translated file in a second request, which may reach another
# pod. For them, name a claim that all pods can write to.
files:
  claimName: ""

# Further settings by their names in docs/settings.md, such as `max-beams: 8`.
settings: {}

# Further variables of the container, as `[{name: HTTPS_PROXY, value: "http://proxy:3128"}]`; also with `valueFrom`.
extraEnv: []

apiKeys:
  values: [] # The chart puts these into a Secret,
  existingSecret: "" # or name your own, whose entry `keys` has a key on each line.

# Keys with names, rate limits and quotas. Pods see a change within a minute or two, without a restart.
namedKeys:
  toml: "" # The file's text, which the chart puts into a Secret,
  existingSecret: "" # or name your own, whose entry `keys.toml` holds it.

# For glossaries, translation memories, jobs and usage. Without one of these, those and keys with a quota get 503.
database:
  url: "" # As postgresql://USER:PASSWORD@HOST/DATABASE, which the chart puts into a Secret,
  existingSecret: "" # or name your own, whose entry `url` holds it.
  claimName: "" # Or, for a single replica, a claim for an SQLite file.

# Threads follow the CPU limit, so give a whole number of cores. By default and with `languages`, loaded
# models take up to half of the memory limit, some 16 of Firefox's here, so a pod then requests all of it.
# For M2M100, or for OPUS-MT's tc-big, allow 4Gi.
resources:
  requests: { cpu: "2", memory: 1Gi }
  limits: { cpu: "2", memory: 2Gi }

gpu:
  enabled: false # One GPU for each pod; needs the CUDA image.
  runtimeClassName: ""
  resources: # Instead of those above.
    requests: { cpu: "3", memory: 4Gi }
    limits: { memory: 8Gi }

drain:
  delaySeconds: 5 # Requests are still accepted while the Service stops sending them.
  timeoutSeconds: 60

service:
  type: ClusterIP
  port: 80
  # Without keys, the chart refuses the types that can be reached from outside the cluster.
  allowWithoutKeys: false

disruptionBudget:
  enabled: true
  maxUnavailable: 1

serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}
  # With named keys, their series are shown only to the monitor, for which the chart makes a key that
  # opens nothing else. Or name your own Secret, whose entry `key` holds one; do so with
  # `helm template` or Argo CD, which would make another each time.
  existingSecret: ""

# Needs a custom-metrics adapter, such as prometheus-adapter, that offers the pods' metrics.
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  sentencesPerPod: 32 # Running plus waiting. Some hundreds suit a GPU.

nodeSelector: {}
tolerations: []
affinity: {}
