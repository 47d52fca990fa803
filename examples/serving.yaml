# Two open models with an OpenAI-compatible API, and a Ray Serve application. The namespace
# `backend` and some VMs in the VPC may call `chat` and `rank`.
# docs/serving.md has the job that copies the weights of `chat` to the team's bucket.
# It also says how to copy serving/rank.py there.
config:
  gcp:project: acme-ml
  gcp:region: us-central1
  gke-ml:name: serving
  gke-ml:pools:
    l4: {accelerator: l4, maxNodes: 3}
    v5e: {accelerator: v5e, topology: 2x2, maxNodes: 1}
    cpu: {machineType: n2-standard-4, maxNodes: 4}
  gke-ml:teams:
    assistant:
      members: [user:ada@example.com]
      models:
        chat:
          source: /data/models/Qwen3-8B
          pool: l4
          maxInstances: 2
          args: [--reasoning-parser=qwen3]
          allow: {namespaces: [backend], cidrs: [10.200.0.0/24]}
        writer:
          source: Qwen/Qwen3-14B
          pool: v5e
      rayServices:
        rank:
          env: {PYTHONPATH: /data/rank/v1}
          applications:
            - {name: rank, import_path: "rank:app", deployments: [{name: Ranker, num_replicas: 2}]}
          workers:
            cpu: {pool: cpu, minReplicas: 1, maxReplicas: 2}
          allow: {namespaces: [backend], cidrs: [10.200.0.0/24]}
