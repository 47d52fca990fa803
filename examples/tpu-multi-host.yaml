# Ray on up to two TPU v6e 4x4 slices. A slice's four hosts start and stop together.
config:
  gcp:project: acme-ml
  gcp:region: us-east5
  gke-ml:name: tpu-run
  gke-ml:onDestroy: keep-data
  gke-ml:pools:
    v6e: {accelerator: v6e, topology: 4x4, maxSlices: 2, capacity: spot}
  gke-ml:teams:
    research:
      members: [user:ada@example.com]
      ray:
        train:
          env: {JAX_PLATFORMS: "tpu,cpu"}
          workers:
            tpu: {pool: v6e, maxReplicas: 2} # each replica is a whole slice
