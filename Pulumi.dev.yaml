# yaml-language-server: $schema=schema/stack.schema.json
# `gke-ml check` explains this file. Every key: docs/stack-file.md
config:
  gcp:project: acme-ml
  gcp:region: us-central1
  gke-ml:name: ml-dev # the prefix of every cloud name
  gke-ml:onDestroy: delete-data # for trying things out; the default is refuse
  gke-ml:labels: {cost-center: "4711"}
  gke-ml:pools: # each scales from zero to maxNodes
    l4: {accelerator: l4, maxNodes: 2}
    v5e: {accelerator: v5e, topology: 2x2, maxNodes: 1, capacity: spot}
  gke-ml:teams:
    research: # gets a namespace, a service account, a bucket and a Docker repository
      members: [user:ada@example.com]
      ray:
        train:
          workers: # a worker fills its node
            gpu: {pool: l4, maxReplicas: 2}
            tpu: {pool: v5e, maxReplicas: 1}
          dashboard: {} # behind IAP at a generated name; or {domain: ray.example.com}
