# The smallest useful stack: one person, and a Ray cluster with at most one L4 GPU.
config:
  gcp:project: acme-ml
  gcp:region: us-central1
  gke-ml:name: solo
  gke-ml:onDestroy: keep-data
  gke-ml:pools:
    l4: {accelerator: l4, maxNodes: 1}
  gke-ml:teams:
    research:
      members: [user:ada@example.com]
      ray:
        train:
          workers:
            gpu: {pool: l4}
