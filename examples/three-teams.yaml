# Three teams share 32 reserved H100s. Only the team research may use the two TPU slices.
# docs/sharing.md explains guarantees, borrowing and priorities.
config:
  gcp:project: acme-ml
  gcp:region: us-central1
  gke-ml:name: shared
  gke-ml:onDestroy: keep-data
  gke-ml:cluster:
    securityGroup: gke-security-groups@example.com
  gke-ml:pools:
    h100: {accelerator: h100, gpusPerNode: 8, maxNodes: 4, zones: [us-central1-a], reservation: my-h100}
    v6e: {accelerator: v6e, topology: 4x4, maxSlices: 2, zones: [us-central1-b]}
  gke-ml:teams:
    research:
      members: [group:research@example.com]
      guarantee: {h100: 16, v6e: 32} # the GPUs and TPU chips that it can always get
      quota: {h100: 32, v6e: 32} # the most that it may use, including what it borrows
    ranking:
      members: [group:ranking@example.com]
      guarantee: {h100: 8}
      quota: {h100: 32} # v6e is not listed, so this team cannot use it
    speech:
      members: [group:speech@example.com]
      guarantee: {h100: 8}
      quota: {h100: 16}
