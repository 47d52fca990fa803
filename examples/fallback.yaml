# When a pool's own hardware is sold out, GKE tries each entry under `fallback` in order.
config:
  gcp:project: acme-ml
  gcp:region: us-central1
  gke-ml:name: resilient
  gke-ml:pools:
    l4:
      accelerator: l4
      capacity: spot
      maxNodes: 4
      fallback:
        - {capacity: on-demand}
        - {accelerator: a100, capacity: on-demand, maxNodes: 2}
    h100:
      accelerator: h100
      gpusPerNode: 8
      reservation: my-h100
      zones: [us-central1-a]
      maxNodes: 2
      fallback:
        - {capacity: flex-start, maxNodes: 1}
  gke-ml:teams:
    research:
      members: [user:ada@example.com]
      quota: {l4: 6, h100: 16}
      ray:
        train:
          workers:
            gpu: {pool: l4, maxReplicas: 4}
