# A ten-day training run on 32 reserved H100s, with no node upgrades while it lasts.
config:
  gcp:project: acme-ml
  gcp:region: us-central1
  gke-ml:name: pretrain
  gke-ml:cluster:
    securityGroup: gke-security-groups@example.com
    maintenance:
      exclusions:
        long-run: {start: "2027-03-01", end: "2027-03-11"}
  gke-ml:monitoring: {}
  gke-ml:pools:
    h100: {accelerator: h100, gpusPerNode: 8, maxNodes: 4, zones: [us-central1-a], reservation: my-h100}
    cpu: {machineType: n2-standard-32, maxNodes: 8, zones: [us-central1-a], capacity: spot}
  gke-ml:teams:
    research:
      members: [group:research@example.com]
      ray:
        train:
          head: {cpu: 2, memory: 10Gi}
          workers:
            gpu: {pool: h100, maxReplicas: 4, fuse: {cpu: 4, memory: 16Gi}}
            loaders: {pool: cpu, cpu: 7, maxReplicas: 32}
          dashboard: {domain: ray.example.com}
