name: Tests

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@9c091bb21b7c1c1d1991bb908d89e4e9dddfe3e0 # v7.0.0
        with:
          persist-credentials: false
          fetch-depth: 0 # the upgrade test deploys the first release
      - uses: ./.github/actions/setup
      # Building the sandbox's Go programs is most of a cold run.
      - uses: actions/cache@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          # Not the live sandbox's image, whose owners and modes would be lost.
          path: |
            ~/.cache/gke-ml/pulumi-resource-kubernetes-*/
            ~/.cache/gke-ml/ray-operator-*/
            ~/.cache/gke-ml/jobset-*/
            ~/.cache/gke-ml/kueue-*/
            ~/.cache/gke-ml/knative-webhook-*/
            ~/.cache/gke-ml/kube-router-*/
          key: tools-${{ hashFiles('gke_ml/sandbox/tools/*.py', 'gke_ml/sandbox/live/tools.py', 'tests/support/*.py') }}
          restore-keys: tools-
      # The runner has the latest Pulumi, which the sandbox would prefer to the tested version.
      - run: sudo rm -f /usr/local/bin/pulumi /usr/local/bin/pulumi-*
      - run: python -m tests.support.upstream_crds "$RUNNER_TEMP"
      - run: sudo env "PATH=$PATH" "HOME=$HOME" "GKE_ML_CRDS=$RUNNER_TEMP/crds" .ci/run
