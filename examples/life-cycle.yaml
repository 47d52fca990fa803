# Two teams that share a data set, with image builds, a database, Ray, a notebook, and services
# on GKE and Cloud Run.
config:
  gcp:project: acme-ml
  gcp:region: us-central1
  gke-ml:name: models
  gke-ml:onDestroy: delete-data
  gke-ml:cluster:
    securityGroup: gke-security-groups@example.com
  gke-ml:monitoring:
    grafanaUrl: https://grafana.example.com
    prometheusUrl: http://frontend.monitoring:9090
  gke-ml:secrets:
    hf: {secure: replace-me} # pulumi config set --secret --path gke-ml:secrets.hf
  gke-ml:pools:
    cpu: {machineType: n2-standard-16, maxNodes: 4, capacity: spot}
    l4: {accelerator: l4, maxNodes: 8}
  gke-ml:datasets:
    base-models: {writers: [research], readers: [product]}
  gke-ml:teams:
    research:
      members: [group:research@example.com]
      builds: {}
      database: {}
      ray:
        train:
          env: {HF_TOKEN: {secret: hf}}
          workers:
            gpu: {pool: l4, maxReplicas: 2}
          dashboard: {}
      notebooks:
        lab: {pool: l4, domain: lab.example.com}
      services:
        chat:
          pool: l4
          maxInstances: 2
          domain: chat.example.com
          revisions:
            v1: {image: "us-central1-docker.pkg.dev/acme-ml/models-research/chat:1.0", traffic: 90}
            v2: {image: "us-central1-docker.pkg.dev/acme-ml/models-research/chat:1.1", traffic: 10}
    product:
      members: [user:grace@example.com]
      services:
        search:
          image: "us-central1-docker.pkg.dev/acme-ml/models-product/search:2.3"
          allow: {namespaces: [backend], cidrs: [10.8.0.0/24]}
        embed:
          platform: managed
          pool: l4
          image: "us-docker.pkg.dev/acme-ml/released/embed:1.4"
          env: {HF_TOKEN: {secret: hf}}
          domain: auto
