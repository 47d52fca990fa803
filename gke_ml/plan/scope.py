"""What all of a team's workloads share: names, identities, buckets and the database."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from gke_ml.plan import names
from gke_ml.plan.findings import Findings, RefusedError
from gke_ml.plan.grants import Grant, Holder, Target, account_member
from gke_ml.plan.volumes import BucketMount, Volume
from gke_ml.spec import Stack
from gke_ml.spec.problems import did_you_mean
from gke_ml.spec.teams import Bucket, Dataset, OnDestroy, Ownable, Team

DATABASE_NAME = "app"

_KUBERNETES_ROLES = {"serviceAccount": "workload", "services": "server", "builds": "builder"}


@dataclass(frozen=True)
class NamedResource:
    """Something that gke-ml makes, or finds and leaves alone."""

    name: str
    existing: bool = False
    hierarchical: bool = False
    """Of a bucket."""


@dataclass(frozen=True)
class Account:
    """A Google service account and the Kubernetes accounts that act as it."""

    email: str
    kubernetes_name: str
    existing: bool = False

    @property
    def identifier(self) -> str:
        return self.email.partition("@")[0]

    @property
    def database_user(self) -> str:
        return names.database_user(self.email)


@dataclass(frozen=True)
class DatasetPlan:
    name: str
    bucket: NamedResource
    readers: tuple[str, ...]
    writers: tuple[str, ...]
    first_name: str
    """What its resources are named after, which a rename does not change."""


@dataclass(frozen=True)
class TeamContext:
    """A team's names, service accounts and stores, from which its workloads are planned."""

    stack: Stack
    name: str
    """What its resources and labels are named after, which a rename does not change."""
    key: str
    """Its name in the stack file, for messages and outputs."""
    settings: Team
    namespace: NamedResource
    bucket: NamedResource
    repository: NamedResource
    workload: Account
    server: Account | None
    builder: Account | None
    mounts: tuple[Volume, ...]

    @property
    def accounts(self) -> dict[Holder, Account]:
        every: dict[Holder, Account | None]
        every = {"workload": self.workload, "server": self.server, "builder": self.builder}
        return {holder: account for holder, account in every.items() if account}

    def grant(self, holder: Holder, role: str, on: Target) -> Grant:
        return Grant(on, role, account_member(self.accounts[holder].email), holder=holder)

    @property
    def on_destroy(self) -> OnDestroy:
        return self.settings.on_destroy or self.stack.on_destroy

    def protects(self, holder: Holder) -> bool:
        """Whether Pulumi refuses to delete an account. The others come and go with a feature."""
        return holder == "workload" and self.on_destroy == "refuse"

    def claim_service(
        self, name: str, namespace: str | None, findings: Findings
    ) -> tuple[str, str]:
        """Reserves a Service in the team's namespace, or in a shared one.

        Returns its namespace, and the name for the cloud address that leads to it.
        """
        owner = self.stack.name if namespace else f"{self.stack.name}-{self.name}"
        namespace = namespace or self.namespace.name
        findings.claim("Service", f"{namespace}/{name}")
        return namespace, names.fit(f"{owner}-{name}")

    @property
    def head_account(self) -> str:
        """Ray heads get their own Kubernetes account, since KubeRay lets it patch pods."""
        return f"{self.stack.name}-ray-head"

    @property
    def has_ceilings(self) -> bool:
        """Autopilot has no node pools, so only a quota can hold a team to the pools' ceilings."""
        return self.settings.quota is not None or self.stack.autopilot

    @property
    def registry(self) -> str:
        return f"{self.stack.region}-docker.pkg.dev/{self.stack.project}/{self.repository.name}"

    @property
    def database_instance(self) -> str:
        return f"{self.stack.name}-{self.name}"

    @property
    def connection_name(self) -> str | None:
        if (database := self.settings.database) is None:
            return None
        if database.existing:
            return database.existing.connection_name
        return f"{self.stack.project}:{self.stack.region}:{self.database_instance}"


# Their names in version 0.1.
Scope = TeamContext
Owned = NamedResource
Mount = BucketMount


def _named(settings: Ownable, default: str) -> NamedResource:
    return NamedResource(settings.existing or settings.name or default, bool(settings.existing))


def _namespace(key: str, team: Team) -> NamedResource:
    return _named(team.namespace, team.renamed_from or key)


def namespace_meant_by(stack: Stack, name: str) -> str | None:
    """The namespace of the team `name`, where someone has mistaken that name for a namespace."""
    if name not in stack.teams:
        return None
    meant = _namespace(name, stack.teams[name]).name
    others = (_namespace(key, team).name for key, team in stack.teams.items())
    return None if meant == name or name in others else meant


def _first_name(kind: str, key: str, every: Mapping[str, Team | Dataset]) -> str:
    """Refuses a name whose resources are another's, which one of the two would take over."""
    first = every[key].renamed_from or key
    rivals = [name for name, each in every.items() if each.renamed_from == first and name != key]
    if other := min(rivals, default=None):
        if every[key].renamed_from:
            raise RefusedError(
                f"{kind} {other} also has renamedFrom: {first}, and only one can keep its "
                "resources. Remove renamedFrom from the new one."
            )
        raise RefusedError(
            f"{kind} {other} keeps the resources that are named after {first}. Choose another "
            "name, or set renamedFrom here to an unused name for this one's resources."
        )
    return first


def _store(
    on_destroy: OnDestroy, kind: str, settings: Ownable, default: str, findings: Findings
) -> NamedResource:
    if settings.existing == default and on_destroy == "delete-data":
        findings.error(
            f"{default} is the name that gke-ml gives this {kind}; if this stack made it, `up` "
            "could delete it with its data. First run `up` with onDestroy: keep-data and without "
            "existing; then add existing. If the stack did not make it, only set keep-data."
        )
    store = _named(settings, default)
    if isinstance(settings, Bucket):
        store = replace(store, hierarchical=settings.hierarchical)
    # Two owners of one store would hold the same grants, and removing either would revoke both.
    findings.claim(kind, store.name)
    return store


def plan_datasets(stack: Stack, findings: Findings) -> list[DatasetPlan]:
    datasets = []
    for name, dataset in sorted(stack.datasets.items()):
        entry = findings.at("datasets", name)
        for team in (*dataset.readers, *dataset.writers):
            if team not in stack.teams and not findings.has_error_under("teams", team):
                hint = did_you_mean(team, stack.teams)
                entry.error(f"there is no team {team}.{hint} Use a name that is under `teams`.")
        with findings.entry("datasets", name):
            datasets.append(_plan_dataset(stack, name, entry))
    return datasets


def _plan_dataset(stack: Stack, name: str, findings: Findings) -> DatasetPlan:
    dataset, first = stack.datasets[name], _first_name("data set", name, stack.datasets)
    default = names.bucket_name(stack, f"dataset-{first}")
    bucket = _store(stack.on_destroy, "bucket", dataset.bucket, default, findings.at("bucket"))
    readers = sorted(set(dataset.readers) - set(dataset.writers))
    return DatasetPlan(name, bucket, tuple(readers), tuple(sorted(dataset.writers)), first)


def plan_scope(
    stack: Stack, key: str, datasets: list[DatasetPlan], findings: Findings
) -> TeamContext:
    team, name = stack.teams[key], _first_name("team", key, stack.teams)
    on_destroy = team.on_destroy or stack.on_destroy
    namespace = _namespace(key, team)
    if names.is_reserved_namespace(namespace.name):
        raise RefusedError(f"the namespace {namespace.name} is reserved. Set another in namespace.")
    findings.claim("namespace", namespace.name, fix="Rename the team, or set its namespace.")
    prefix = f"{stack.name}-{name}"
    default_bucket = names.bucket_name(stack, name)
    bucket = _store(on_destroy, "bucket", team.bucket, default_bucket, findings.at("bucket"))

    def account(role: str, identifier: str, existing: str | None = None) -> Account:
        email = existing or names.account_email(identifier, stack.project)
        fix = (
            "Rename the team, or set its serviceAccount."
            if role == "serviceAccount"
            else "Rename the team."
        )
        findings.at(role).claim("service account", email, fix=fix)
        # Clusters of one project share identities, so the stack's name keeps them apart.
        return Account(email, f"{stack.name}-{_KUBERNETES_ROLES[role]}", bool(existing))

    own = team.service_account
    return TeamContext(
        stack=stack,
        name=name,
        key=key,
        settings=team,
        namespace=namespace,
        bucket=bucket,
        repository=_store(
            on_destroy, "repository", team.repository, prefix, findings.at("repository")
        ),
        workload=account("serviceAccount", own.name or prefix, own.existing),
        server=account("services", f"{prefix}-server") if team.services or team.models else None,
        builder=account("builds", f"{prefix}-builder") if team.builds else None,
        mounts=(
            Mount("data", "/data", bucket.name, writable=True),
            *(
                Mount(
                    f"dataset-{d.name}",
                    f"/datasets/{d.name}",
                    d.bucket.name,
                    key in d.writers,
                    read_mostly=stack.datasets[d.name].access == "read-mostly",
                )
                for d in datasets
                if key in (*d.readers, *d.writers)
            ),
        ),
    )
