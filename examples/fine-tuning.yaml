# Fine-tuning without Ray, on two Spot nodes with 8 H100s each or on a Spot TPU v6e slice.
# See docs/training.md.
config:
  gcp:project: acme-ml
  gcp:region: us-central1
  gke-ml:name: tune
  gke-ml:pools:
    h100: {accelerator: h100, gpusPerNode: 8, maxNodes: 2, capacity: spot}
    v6e: {accelerator: v6e, topology: 4x4, maxSlices: 1, capacity: spot, diskSizeGb: 250}
  gke-ml:teams:
    research:
      members: [user:ada@example.com]
      training: {}
