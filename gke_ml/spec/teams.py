"""Settings for teams and their data."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from gke_ml.spec.infrastructure import Egress
from gke_ml.spec.model import Section
from gke_ml.spec.models import Model
from gke_ml.spec.values import (
    BucketName,
    Count,
    Flag,
    Members,
    Name,
    Names,
    NamespaceName,
    Positive,
    SecretName,
    list_of,
    matching,
    name_of_at_most,
    one_of,
)
from gke_ml.spec.workloads import Notebook, RayCluster, RayService, Service

# Each is final, since `match` would take a subclass for its base.
WorkloadSettings = RayCluster | RayService | Notebook | Service | Model
OnDestroy = Literal["refuse", "keep-data", "delete-data"]

_SqlName = Annotated[str, matching(r"[A-Za-z_][-\w]{0,62}", "a PostgreSQL name such as postgres")]


class Ownable(Section):
    """Something that gke-ml makes under `name` (short: the name alone), or finds as `existing`."""

    name: str | None = None
    existing: str | None = None

    @classmethod
    def from_shorthand(cls, value: object) -> object:
        return value if isinstance(value, dict) else {"name": value}

    @model_validator(mode="after")
    def _is_one_or_the_other(self) -> Self:
        if self.name and self.existing:
            raise ValueError("has both name and existing. Keep one.")
        return self


class Namespace(Ownable):
    """A team's namespace."""

    name: NamespaceName | None = None
    """Default: the team's name."""
    existing: NamespaceName | None = None
    """An existing namespace to use. gke-ml adds its labels and policies, and never deletes it."""


class Bucket(Ownable):
    """A bucket."""

    name: BucketName | None = None
    """Default: derived from the names of the project, the stack, and the team or data set."""
    existing: BucketName | None = None
    """An existing one to use. gke-ml grants access to it, and never deletes it."""
    hierarchical: Flag = False
    """Enables hierarchical namespace, in which renaming a folder is atomic. Only for a new
    bucket."""


class Repository(Ownable):
    """A Docker repository in the stack's project and region."""

    name: Annotated[str, name_of_at_most(63)] | None = None
    """Default: `gke-ml:name`, a hyphen and the team's name."""
    existing: Annotated[str, name_of_at_most(63)] | None = None
    """An existing one to use. gke-ml grants access to it, and never deletes it."""


class ServiceAccount(Ownable):
    """The Google service account that a team's pods act as."""

    name: (
        Annotated[
            str,
            matching(
                r"[a-z][-a-z0-9]{4,28}[a-z0-9]",
                "a service account's id: 6 to 30 lower-case letters, digits and hyphens",
            ),
        ]
        | None
    ) = None
    """Default: `gke-ml:name`, a hyphen and the team's name."""
    existing: (
        Annotated[
            str,
            matching(
                r"[a-z][-a-z0-9]+@[-a-z0-9]+\.iam\.gserviceaccount\.com",
                "a service account's address: ID@PROJECT.iam.gserviceaccount.com",
                lower=True,
            ),
        ]
        | None
    ) = None
    """The e-mail address of an existing one to use. gke-ml grants it roles, and never deletes
    it."""


class ExistingDatabase(Section):
    """A Cloud SQL for PostgreSQL instance that someone else manages."""

    connection_name: Annotated[
        str, matching(r"[-a-z0-9]+:[-a-z0-9]+:[-a-z0-9]+", "a connection name: PROJECT:REGION:ID")
    ]
    """`PROJECT:REGION:INSTANCE`."""
    secret: SecretName
    """The secret in `gke-ml:secrets` that holds the user's password."""
    user: _SqlName = "postgres"
    """The database user."""
    name: _SqlName = "postgres"
    """The database."""
    address: Annotated[Literal["private", "psc", "public"], one_of("private", "psc", "public")] = (
        "private"
    )
    """Which of the instance's addresses the Cloud SQL proxy connects to."""


class Database(Section):
    """Private Cloud SQL for PostgreSQL, at `localhost:5432` in the team's pods."""

    tier: Annotated[
        str,
        matching(
            r"db-f1-micro|db-g1-small|db-custom-\d{1,2}-\d{4,6}",
            "a tier of the Enterprise edition: db-f1-micro, db-g1-small or db-custom-CPUS-MIB",
        ),
    ] = "db-custom-1-3840"
    """Cloud SQL's machine tier."""
    version: Annotated[Positive, Field(ge=14, le=30)] = 17
    """PostgreSQL's major version."""
    availability: Annotated[Literal["zonal", "regional"], one_of("zonal", "regional")] = "zonal"
    """`regional` keeps a standby, at twice the price."""
    existing: ExistingDatabase | None = None
    """Use this instance instead of making one."""

    @model_validator(mode="after")
    def _is_a_machine_that_exists(self) -> Self:
        if self.existing and self.model_fields_set != {"existing"}:
            raise ValueError(
                "an existing instance keeps its own settings. Remove every key but `existing`."
            )
        if self.tier.startswith("db-custom-"):
            cpus, mib = map(int, self.tier.split("-")[2:])
            per_cpu_fits = 0.9 * 1024 * cpus <= mib <= 6.5 * 1024 * cpus
            if (cpus != 1 and cpus % 2) or cpus > 96 or mib % 256 or mib < 3840 or not per_cpu_fits:
                raise ValueError(
                    f"Cloud SQL has no tier {self.tier}. Use 1 or an even number of CPUs up to "
                    "96, with 0.9 to 6.5 GiB each, in steps of 256 MiB from 3840."
                )
        return self


class Builds(Section):
    """Adds a service account that may push the team's images. It has no settings."""


class Training(Section):
    """Installs JobSet, so that a job's pods start and restart together. It has no settings."""


class Team(Section):
    """A group of people with their own namespace, service account, bucket and Docker repository."""

    members: Members = []
    """Who is in the team, each as `user:`, `group:` or `serviceAccount:` and an e-mail address."""
    renamed_from: Name | None = None
    """After a rename, the name under which the team was first deployed, which its resources keep.
    Never remove it.
    """
    on_destroy: Annotated[OnDestroy, one_of("refuse", "keep-data", "delete-data")] | None = None
    """Overrides the stack's `onDestroy`. To remove one team, set this, run `pulumi up`, then remove
    the team.
    """
    quota: dict[Name, Count] | None = None
    """The most GPUs or TPU chips that the team may use, by pool. If you set it, the team gets none
    from a pool that is not listed. Default: no limit.
    """
    guarantee: dict[Name, Count] = {}
    """The GPUs or TPU chips that the team can always get, by pool. If any team has a guarantee,
    Kueue queues every team's jobs.
    """
    namespace: Namespace = Namespace()
    """A name, or `{existing: NAME}`."""
    bucket: Bucket = Bucket()
    """A name, or `{existing: NAME}`. Mounted at `/data`."""
    repository: Repository = Repository()
    """A name, or `{existing: NAME}`."""
    service_account: ServiceAccount = ServiceAccount()
    """An id, or `{existing: EMAIL}`."""
    secrets: Annotated[list[SecretName], *list_of()] = []
    """The names in `gke-ml:secrets` that its jobs may use. You need not list those that an `env`
    names.
    """
    ray: dict[Name, RayCluster] = {}
    """Ray clusters by name."""
    ray_services: dict[Name, RayService] = {}
    """Ray services by name. Each runs Ray Serve applications on a Ray cluster of its own."""
    services: dict[Name, Service] = {}
    """HTTP services by name, on Knative or Cloud Run."""
    models: dict[Name, Model] = {}
    """Open models that vLLM serves. Each key is the `model` that clients ask for."""
    notebooks: dict[Name, Notebook] = {}
    """Notebooks by name."""
    database: Database | None = None
    """A Cloud SQL for PostgreSQL instance. `{}` makes a small one."""
    builds: Builds | None = None
    """`{}` lets `gke-ml build` push to the team's repository."""
    training: Training | None = None
    """With `{}`, the team's jobs of several pods run as JobSets, which survive preemptions."""
    egress: Egress | None = None
    """Blocks this team's outgoing connections, except to what this and `network.egress` list."""

    def quota_for(self, pool: str) -> int | None:
        """None if the team has no quota at all."""
        return None if self.quota is None else self.quota.get(pool, 0)

    @property
    def workloads(self) -> dict[str, Mapping[str, WorkloadSettings]]:
        """By their key in the stack file, then by name."""
        return {
            "ray": self.ray,
            "rayServices": self.ray_services,
            "notebooks": self.notebooks,
            "services": self.services,
            "models": self.models,
        }


class Dataset(Section):
    """A shared bucket, at `/datasets/NAME` in the pods of the teams that are listed."""

    readers: Names = []
    """Teams that may read it."""
    writers: Names = []
    """Teams that may read and write it."""
    access: Annotated[Literal["shared", "read-mostly"], one_of("shared", "read-mostly")] = "shared"
    """`read-mostly` caches its files on the nodes' disks; readers see a change within an hour."""
    renamed_from: Name | None = None
    """After a rename, the name under which the data set was first deployed, which its bucket keeps.
    Never remove it.
    """
    bucket: Bucket = Bucket()
    """A name, or `{existing: NAME}`."""
