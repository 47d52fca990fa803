# Uses a company's own Shared VPC, encryption key, registry mirror, OAuth client and bucket.
# See docs/existing.md.
config:
  gcp:project: acme-ml
  gcp:region: europe-west4
  gke-ml:name: ml-prod
  gke-ml:kmsKey: projects/acme-keys/locations/europe-west4/keyRings/ml/cryptoKeys/platform
  gke-ml:mirror: europe-west4-docker.pkg.dev/acme-tools/mirror
  gke-ml:secrets:
    oauth: {secure: replace-me} # pulumi config set --secret --path gke-ml:secrets.oauth
  gke-ml:iap: {clientId: 123-abc.apps.googleusercontent.com, clientSecret: {secret: oauth}}
  gke-ml:network:
    existing: {hostProject: acme-network, name: shared, subnet: ml, podRangeName: ml-pods}
    nodeRange: 10.20.0.0/24
    podRange: 10.21.0.0/18
  gke-ml:cluster:
    releaseChannel: stable
    securityGroup: gke-security-groups@example.com
    authorizedNetworks: [203.0.113.0/24]
    maintenance: {start: "01:00", durationHours: 8, days: [sat, sun]}
  gke-ml:pools:
    a100: {accelerator: a100, maxNodes: 4, sharing: {mig: 3g.20gb}}
  gke-ml:teams:
    risk:
      members: [group:risk@example.com]
      bucket: {existing: acme-risk-data}
      quota: {a100: 4}
      ray:
        score:
          workers:
            gpu: {pool: a100}
          allow: {namespaces: [airflow], cidrs: [10.30.0.0/24]}
          dashboard: {domain: ray.risk.example.com}
