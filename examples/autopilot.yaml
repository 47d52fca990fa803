# GKE Autopilot. gke-ml creates no node pools: it turns each pool into node selectors on the pods.
config:
  gcp:project: acme-ml
  gcp:region: us-central1
  gke-ml:name: ml-auto
  gke-ml:onDestroy: keep-data
  gke-ml:cluster: {mode: autopilot}
  gke-ml:pools:
    cpu: {machineType: c4-standard-16, maxNodes: 4, capacity: spot}
    l4: {accelerator: l4, maxNodes: 4}
    v5e: {accelerator: v5e, topology: 2x2, maxNodes: 2}
  gke-ml:teams:
    research:
      members: [user:ada@example.com]
      ray:
        train:
          workers:
            cpu: {pool: cpu, maxReplicas: 4}
            gpu: {pool: l4, maxReplicas: 4}
            tpu: {pool: v5e, maxReplicas: 2}
