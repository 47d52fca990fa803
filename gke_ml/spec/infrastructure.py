"""Settings for the network, the cluster and what is installed on it."""

from datetime import timedelta
from ipaddress import IPv4Network
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from gke_ml.spec.model import Section
from gke_ml.spec.pools import MachineType, Zones
from gke_ml.spec.scalars import without_spellings
from gke_ml.spec.values import (
    Cidr,
    Cidrs,
    Email,
    Flag,
    HostPattern,
    Moment,
    Name,
    NamespaceName,
    Positive,
    ProjectId,
    Url,
    list_of,
    matching,
    name_of_at_most,
    one_of,
)

_CloudName = Annotated[str, name_of_at_most(63)]
Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
_Day = Annotated[Weekday, one_of(*get_args(Weekday))]


class ExistingNetwork(Section):
    """A VPC that someone else manages. Its private nodes need Cloud NAT, another route to the
    internet, or a `mirror`.
    """

    name: _CloudName
    """The VPC's name."""
    subnet: _CloudName
    """A subnet in the stack's region, with Private Google Access. Set `nodeRange` to its primary
    range.
    """
    pod_range_name: _CloudName
    """The name of that subnet's secondary range for pods. Set `podRange` to its CIDR."""
    host_project: ProjectId | None = None
    """The host project of a Shared VPC."""


class Egress(Section):
    """What pods may connect to, on any port, in addition to what the platform needs."""

    cidrs: Cidrs = []
    """Address ranges outside the cluster."""
    domains: Annotated[list[HostPattern], *list_of()] = []
    """Host names. A leading `*.` stands for one label, and needs quotes."""
    namespaces: Annotated[list[NamespaceName], *list_of()] = []
    """Other namespaces of the cluster. You need not list the namespace of a team that admits yours
    with `allow`.
    """


class Network(Section):
    """The VPC, its address ranges and the network policies."""

    policies: Flag = True
    """Whether team namespaces deny ingress by default."""
    node_range: Cidr = IPv4Network("10.0.0.0/20")
    """The subnet's primary range, for nodes."""
    pod_range: Cidr = IPv4Network("10.4.0.0/14")
    """The subnet's secondary range, for pods. Changing it needs a new cluster."""
    existing: ExistingNetwork | None = None
    """Use this VPC instead of making one."""
    service_perimeter: Flag = False
    """Set it if this project is in a VPC Service Controls perimeter, together with any Shared VPC
    host project. On a Shared VPC, a Cloud Run service without a `domain` needs that. It also makes
    `googleApis` default to `restricted`.
    """
    egress: Egress | None = None
    """Blocks every team's outgoing connections, except to what it lists. `{}` allows only what the
    platform needs. Default: nothing is blocked.
    """
    google_apis: (
        Annotated[Literal["private", "restricted"], one_of("private", "restricted")] | None
    ) = None
    """Whether the VPC resolves Google's APIs to `private.googleapis.com` or
    `restricted.googleapis.com`. gke-ml makes the DNS zones in its own VPC; an existing VPC must
    have them already. Default: `private` if any `egress` is set.
    """
    fqdn_policies: Flag | None = None
    """Switches on GKE's FQDN network policies, which then stay on. On an existing cluster, set it
    if they are on. Autopilot can add them only after the cluster is created. Default: true on a
    Standard cluster if any `egress` has `domains`.
    """
    api_server_address: Cidr | None = None
    """The API server's address, which pods may reach when `egress` is set. Default: anywhere in
    `nodeRange`.
    """

    @model_validator(mode="after")
    def _states_existing_ranges(self) -> Self:
        if self.existing and not {"node_range", "pod_range"} <= self.model_fields_set:
            raise ValueError(
                "an existing network needs nodeRange and podRange, so that the pools can be "
                "checked against them. Copy them from `gcloud compute networks subnets describe`."
            )
        return self


class SystemPool(Section):
    """On-demand CPU nodes for operators, Ray heads and pods that name no pool."""

    machine_type: MachineType = "e2-standard-4"
    """The nodes' machine type. Changing it recreates the nodes, which restarts Ray heads."""
    min_nodes: Positive = 1
    """Nodes kept while idle."""
    max_nodes: Positive | None = None
    """The maximum number of nodes. Default: enough for the stack's own pods and the heads of
    RayJobs, plus two.
    """
    zones: Zones = []
    """The nodes' zones. Default: the cluster's."""


class Exclusion(Section):
    """A time in which GKE does not upgrade."""

    start: Moment
    """When it begins; UTC unless it says otherwise."""
    end: Moment
    """When it ends."""
    scope: Annotated[
        Literal["all", "minor-and-nodes", "minor"], one_of("all", "minor-and-nodes", "minor")
    ] = "minor-and-nodes"
    """Which upgrades are held back. `minor-and-nodes` leaves running pods alone."""

    @model_validator(mode="after")
    def _ends_in_time(self) -> Self:
        if self.end <= self.start:
            raise ValueError("ends before it starts. Move end after start.")
        if self.scope == "all" and self.end - self.start > timedelta(days=90):
            raise ValueError(
                "GKE can hold back all upgrades for at most 90 days. Shorten it, or set scope: "
                "minor-and-nodes."
            )
        return self


class Maintenance(Section):
    """When GKE may upgrade the cluster and its nodes."""

    start: Annotated[str, matching(r"([01]?\d|2[0-3]):[0-5]\d", "a time such as 02:00")] | None = (
        None
    )
    """When the window opens, in UTC. Default: any time."""
    duration_hours: Annotated[Positive, Field(ge=4, le=24)] = 8
    """How long the window stays open."""
    days: Annotated[list[_Day], *list_of()] = []
    """The days on which the window opens. Default: every day."""
    exclusions: Annotated[dict[Name, Exclusion], Field(max_length=20)] = {}
    """Times without upgrades, such as a long training run."""

    @property
    def opens_at(self) -> tuple[int, int]:
        """The hour and the minute."""
        hour, minute = map(int, (self.start or "0:00").split(":"))
        return hour, minute

    @property
    def open_hours(self) -> int:
        return self.duration_hours if self.start else 24

    @model_validator(mode="after")
    def _is_a_policy_that_gke_takes(self) -> Self:
        if self.start is None and {"days", "duration_hours"} & self.model_fields_set:
            raise ValueError("a maintenance window needs a start time. Set start, such as 02:00.")
        if sum(exclusion.scope == "all" for exclusion in self.exclusions.values()) > 3:
            raise ValueError(
                "GKE allows three exclusions with scope: all. Give the others scope: "
                "minor-and-nodes."
            )
        return self


class ExistingCluster(Section):
    """A cluster that someone else manages, with Workload Identity and the Cloud Storage FUSE CSI
    driver.
    """

    name: Annotated[str, name_of_at_most(40)]
    """Its name, in `cluster.location`."""
    endpoint: Annotated[
        str, matching(r"[a-z0-9][-a-z0-9.]*(:\d+)?", "a host name such as gke-ID.REGION.gke.goog")
    ]
    """Its DNS endpoint."""
    node_service_account: Email | None = None
    """Its nodes' service account, which is then allowed to pull the teams' images."""


class Cluster(Section):
    """The GKE cluster."""

    mode: Annotated[Literal["standard", "autopilot"], one_of("standard", "autopilot")] = "standard"
    """The GKE mode of operation. Changing it replaces the cluster."""
    location: (
        Annotated[str, matching(r"[a-z]+-[a-z]+\d+(-[a-z])?", "a region or zone", lower=True)]
        | None
    ) = None
    """The region, or a zone of it for a zonal control plane. Changing it replaces the cluster."""
    release_channel: Annotated[
        Literal["rapid", "regular", "stable"], one_of("rapid", "regular", "stable")
    ] = "regular"
    """How soon new GKE versions arrive."""
    security_group: (
        Annotated[
            str,
            matching(
                r"gke-security-groups@[-a-z0-9.]+",
                "gke-security-groups@YOUR-DOMAIN, the only name that GKE accepts",
                lower=True,
            ),
        ]
        | None
    ) = None
    """The `gke-security-groups@` group of Google Groups for RBAC. Without it, a `group:` member
    gets no `kubectl` access.
    """
    authorized_networks: Annotated[Cidrs, Field(max_length=50)] = []
    """Reach the control plane only from these ranges, by IP address. Default: by its DNS endpoint,
    from anywhere, with IAM deciding who may connect.
    """
    maintenance: Maintenance = Maintenance()
    """The maintenance window and exclusions. To end deployed exclusions, set it to `{}`; removing
    the key leaves them in place.
    """
    serial_port_logging: Flag | None = None
    """Whether nodes send their serial port's output to Cloud Logging, as they do by default. Set
    `false` under the organization policy `compute.disableSerialPortLogging`. Standard only.
    Changing it replaces every pool."""
    system_pool: SystemPool = SystemPool()
    """The node pool for operators and Ray heads. Standard only."""
    existing: ExistingCluster | None = None
    """Deploy only teams and workloads, to this cluster. `pools` then describes its node pools."""


class Chart(Section):
    """A Helm chart that gke-ml installs."""

    source: (
        Annotated[str, matching(r"[ -~]+", "a repository, an oci:// address or a folder")] | None
    ) = None
    """A repository's URL, the chart's `oci://` address, or a local folder."""
    version: (
        Annotated[str, matching(r"v?\d+\.\d+\.\d+[-+.\w]*", "a version such as 1.7.0")] | None
    ) = None
    """An exact version."""
    values: Annotated[dict[str, Any], BeforeValidator(without_spellings)] = {}
    """Merged over gke-ml's own values."""
    namespace: NamespaceName | None = None
    """The namespace that it runs in. Needed with `install: false`, so that network policies can
    admit its pods.
    """
    install: Flag | None = None
    """Whether gke-ml installs it. Set `false` if the cluster has it already. Default: only if the
    stack needs it.
    """


class Monitoring(Section):
    """Ray and GPU metrics in Managed Prometheus, and Ray's logs in Cloud Logging."""

    grafana_url: Url | None = None
    """The URL at which Ray's head reaches Grafana."""
    grafana_browser_url: Url | None = None
    """The URL at which a browser reaches that Grafana. Default: `grafanaUrl`."""
    prometheus_url: Url | None = None
    """The URL at which Ray's head queries Prometheus."""
