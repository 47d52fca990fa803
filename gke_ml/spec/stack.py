"""The stack file as a whole."""

from typing import Annotated, Literal, get_args

from pydantic import BeforeValidator, Field

from gke_ml.spec.infrastructure import Chart, Cluster, Monitoring, Network
from gke_ml.spec.model import Section
from gke_ml.spec.pools import Pool
from gke_ml.spec.teams import Dataset, Team
from gke_ml.spec.teams import OnDestroy as OnDestroy
from gke_ml.spec.values import (
    Labels,
    Name,
    ProjectId,
    Region,
    SecretName,
    matching,
    name_of_at_most,
    one_of,
)
from gke_ml.spec.workloads import SecretRef

ChartName = Literal[
    "kuberay-operator", "cert-manager", "kuberay-tpu-webhook", "knative-operator", "kueue", "jobset"
]
CHART_NAMES: tuple[ChartName, ...] = get_args(ChartName)


def _only_a_reference(value: object) -> object:
    if not isinstance(value, dict | SecretRef):
        raise ValueError("must be {secret: NAME}, where NAME is a secret in gke-ml:secrets.")
    return value


class Iap(Section):
    """Your own OAuth client, for users outside the project's organization."""

    client_id: Annotated[str, matching(r"[-\w.]+", "an OAuth client's id")]
    """The client's id."""
    client_secret: Annotated[SecretRef, BeforeValidator(_only_a_reference)]
    """`{secret: NAME}`."""


class Stack(Section):
    """Everything under `config:`. Keys without a prefix are written `gke-ml:KEY`."""

    project: Annotated[ProjectId, Field(alias="gcp:project")]
    """The Google Cloud project."""
    region: Annotated[Region, Field(alias="gcp:region")]
    """The region of the cluster, the buckets and the repositories."""
    name: Annotated[str, name_of_at_most(20)]
    """The prefix of every cloud resource's name. Changing it replaces everything."""
    on_destroy: Annotated[OnDestroy, one_of("refuse", "keep-data", "delete-data")] = "refuse"
    """Whether `pulumi destroy`, or removing a team, is refused, keeps the data or deletes it. Run
    `pulumi up` after changing it.
    """
    labels: Labels = {}
    """Labels for cloud resources and pods, as a map or as `a=b,c=d`."""
    network: Network = Network()
    """The VPC, its address ranges and the network policies."""
    cluster: Cluster = Cluster()
    """The GKE cluster."""
    pools: dict[Name, Pool] = {}
    """The kinds of node that workloads can run on, by name."""
    teams: dict[Name, Team] = {}
    """Teams by name."""
    datasets: dict[Name, Dataset] = {}
    """Shared buckets by name."""
    secrets: list[SecretName] = []
    """Encrypted values that pods can use, by name. Set each with `pulumi config set --secret --path
    gke-ml:secrets.NAME`.
    """
    iap: Iap | None = None
    """Your own OAuth client for IAP. Default: the Google-managed one, which admits only the
    project's organization.
    """
    charts: dict[Annotated[str, one_of(*CHART_NAMES)], Chart] = {}
    """Overrides for the Helm charts `kuberay-operator`, `cert-manager`, `kuberay-tpu-webhook`,
    `knative-operator`, `kueue` and `jobset`.
    """
    mirror: (
        Annotated[
            str,
            matching(
                r"[a-z0-9][-a-z0-9]*[.:][-a-z0-9.:]+(/[a-z0-9][-a-z0-9._]*)*",
                "a registry path such as us-docker.pkg.dev/PROJECT/mirror",
            ),
        ]
        | None
    ) = None
    """A registry path that replaces the host of every image and chart that gke-ml chooses."""
    kms_key: (
        Annotated[
            str,
            matching(
                r"projects/[-a-z0-9]+/locations/[-a-z0-9]+/keyRings/[-\w]+/cryptoKeys/[-\w]+",
                "a key: projects/PROJECT/locations/REGION/keyRings/RING/cryptoKeys/KEY",
            ),
        ]
        | None
    ) = None
    """A Cloud KMS key that encrypts disks, buckets, images, databases and secrets. Set it before
    the first `pulumi up`.
    """
    monitoring: Monitoring | None = None
    """`{}` switches on metrics and logs."""

    @property
    def autopilot(self) -> bool:
        return self.cluster.mode == "autopilot"

    @property
    def location(self) -> str:
        return self.cluster.location or self.region

    @property
    def cluster_name(self) -> str:
        return self.cluster.existing.name if self.cluster.existing else self.name

    @property
    def makes_node_pools(self) -> bool:
        return not self.autopilot and not self.cluster.existing

    @property
    def has_training(self) -> bool:
        return any(team.training for team in self.teams.values())

    @property
    def has_queues(self) -> bool:
        return any(team.guarantee for team in self.teams.values())
