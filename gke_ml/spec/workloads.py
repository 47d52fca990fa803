"""Settings for what a team runs: Ray clusters, services and notebooks."""

from typing import Annotated, Literal, Self, final

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from gke_ml.spec.model import Section
from gke_ml.spec.ray_serve import Applications
from gke_ml.spec.values import (
    Argument,
    Audience,
    Cidrs,
    Count,
    CpuMillis,
    Domain,
    Flag,
    Image,
    Mebibytes,
    Name,
    NamespaceName,
    PodLabels,
    Positive,
    RayLabels,
    SecretName,
    list_of,
    matching,
    name_of_at_most,
    one_of,
    read_argument,
)

DEFAULT_RAY_VERSION = "2.58.0"
LONGEST_REQUEST_SECONDS = 3600
_OLDEST_RAY_WITH_TOKENS = (2, 52)
_LARGEST_DISK_MIB = 64 * 1024 * 1024


class SecretRef(Section):
    """Refers to a secret in `gke-ml:secrets`."""

    secret: SecretName
    """The secret's name."""


def _read_env_value(value: object) -> str | SecretRef:
    if isinstance(value, dict) and set(value) != {"secret"}:
        raise ValueError("must be text or {secret: NAME}.")
    if isinstance(value, dict | SecretRef):
        return SecretRef.model_validate(value)
    return "" if value is None else read_argument(value)


def _supports_tokens(version: str) -> str:
    if tuple(map(int, version.split(".")[:2])) < _OLDEST_RAY_WITH_TOKENS:
        raise ValueError(f"Ray {version} has no token authentication. Use 2.52.0 or later.")
    return version


def _fits_a_disk(size: int) -> int:
    if size > _LARGEST_DISK_MIB:
        raise ValueError("a disk holds at most 64Ti. Lower it, and keep large files under /data.")
    return size


RayVersion = Annotated[
    str,
    matching(r"(?!0\d)\d{1,3}\.\d{1,3}\.\d{1,3}", f'a Ray version such as "{DEFAULT_RAY_VERSION}"'),
    AfterValidator(_supports_tokens),
]
_EnvName = Annotated[
    str, matching(r"[A-Za-z_]\w*", "a variable's name. Use letters, digits and _, no digit first")
]
Env = dict[
    _EnvName,
    Annotated[
        str | SecretRef,
        BeforeValidator(_read_env_value, json_schema_input_type=str | float | bool | SecretRef),
    ],
]
HealthPath = Annotated[
    str, matching(r"/[-\w.~/?=&:+@]*", "a path such as /healthz, with no spaces or escapes")
]
_RayResource = Annotated[
    str,
    matching(
        r"[A-Za-z0-9][-\w.:/]{0,127}",
        "a Ray resource's name. Use letters, digits and -_.:/, with a letter or digit first",
    ),
]
_RayOption = Annotated[
    str,
    matching(
        r"[a-z][-a-z0-9]*",
        "an option of `ray start`. Write it as object-store-memory, with no hyphens first",
    ),
]
_RayOptionValue = Annotated[
    str, BeforeValidator(read_argument, json_schema_input_type=str | float | bool)
]


class FuseSize(Section):
    """What the Cloud Storage FUSE sidecar requests. It may use more, except on Autopilot."""

    cpu: CpuMillis | None = None
    """Default: 250m."""
    memory: Mebibytes | None = None
    """Default: 256Mi, or 1Gi on Autopilot, plus 128Mi for each data set that it caches."""
    ephemeral_storage: Mebibytes | None = None
    """Disk space for files that are being written. Default: 5Gi, or 3Gi on Autopilot."""
    cache: Mebibytes | None = None
    """Disk space for caching the files of `read-mostly` data sets. Default: half of what is free in
    the pod's share of its node, or none on the system pool.
    """


class Sized(Section):
    """Where a pod runs and how large it is."""

    pool: Name | None = None
    """The pool to run on. Default: the system pool."""
    cpu: CpuMillis | None = None
    """The main container's request, which is also its limit."""
    memory: Mebibytes | None = None
    """The main container's request, which is also its limit."""
    ephemeral_storage: Mebibytes | None = None
    """Local disk. A pod that uses more is evicted. Default: no limit, except on Autopilot."""
    fuse: FuseSize = FuseSize()
    """Resources of the Cloud Storage FUSE sidecar, which mounts buckets."""


class Accelerated(Sized):
    """A pod that may have GPUs or TPU chips."""

    accelerators: Positive | None = None
    """GPUs per pod. Default: all of a node's for a Ray worker, and otherwise 1. `cpu` and `memory`
    default to the same share of the node.
    """


class Head(Sized):
    """A Ray head: 1 CPU and 6Gi by default, on an on-demand CPU pool. It runs no tasks."""

    cpu: CpuMillis | None = None
    """What the main container requests. It may use up to 4 CPUs that are idle, to start quickly."""


class WorkerGroup(Accelerated):
    """Identical Ray workers. Each fills a node, unless you ask for fewer GPUs, CPUs or memory."""

    pool: Name
    """The pool they run on."""
    min_replicas: Count = 0
    """Workers kept, and billed, while idle."""
    max_replicas: Positive | None = None
    """The maximum number of workers, or of slices on a multi-host TPU pool. Default: all that the
    pool can hold, or half of that in a Ray service that upgrades through a second cluster.
    """
    image: Image | None = None
    """Default: the Ray cluster's."""
    env: Env = {}
    """Environment variables, added to the Ray cluster's."""
    resources: dict[_RayResource, Positive] = {}
    """Custom Ray resources of each worker, in whole numbers, for a task's `resources`."""
    labels: RayLabels = {}
    """Ray labels of each worker, for a task's `label_selector`. Its pod gets them too."""
    ray_start_params: dict[_RayOption, _RayOptionValue] = {}
    """Further options of `ray start`, without the `--`. No shell expands their values."""


class SecurityContext(Section):
    """Changes to the restricted security context of a pod's main container."""

    run_as_user: Count = 1000
    """The user id, which also owns the files under `/data`. 0 passes Pod Security `baseline` but
    not `restricted`.
    """
    run_as_group: Count = 100
    """The group id, which is also that of the files under `/data`."""
    read_only_root_filesystem: Flag = False
    """Leaves only `/tmp` and the mounts writable."""
    allow_privilege_escalation: Flag = False
    """Lets `sudo` work, with the capabilities that it needs."""
    add_capabilities: Annotated[
        list[
            Annotated[
                str,
                matching(
                    "AUDIT_WRITE|CHOWN|DAC_OVERRIDE|FOWNER|FSETID|KILL|MKNOD|NET_BIND_SERVICE"
                    "|SETFCAP|SETGID|SETPCAP|SETUID|SYS_CHROOT",
                    "a capability that Pod Security baseline allows, such as CHOWN or SETUID",
                ),
            ]
        ],
        *list_of(),
    ] = []
    """Linux capabilities to add. All others are dropped."""


class Allow(Section):
    """Who may connect, in addition to the team's own pods."""

    namespaces: Annotated[list[NamespaceName], *list_of()] = []
    """Every pod in these namespaces of the cluster."""
    cidrs: Cidrs = []
    """Ranges in the VPC, or routed to it. For these, a service gets an internal load balancer."""


class Dashboard(Section):
    """Ray's dashboard behind IAP."""

    domain: Domain = "auto"
    """A host name that you point at the load balancer, or `auto` for a generated one."""
    members: Audience = []
    """Who may log in, in addition to the team's members. They need Ray's token too."""


class RaySettings(Section):
    """What a Ray cluster and a Ray service have in common."""

    version: RayVersion = DEFAULT_RAY_VERSION
    """Ray's version, which `image` must hold."""
    image: Image | None = None
    """Default: `rayproject/ray` for Python 3.12, with CUDA on GPU workers."""
    env: Env = {}
    """Environment variables, each as text or `{secret: NAME}`."""
    head: Head = Head()
    """The head's pool and size."""
    workers: dict[Annotated[str, name_of_at_most(20)], WorkerGroup] = {}
    """Worker groups by name."""
    pod_labels: PodLabels = {}
    """Labels for its pods, added to `gke-ml:labels`."""
    security_context: SecurityContext = SecurityContext()
    """For Ray's containers."""
    restart_on_change: Flag = False
    """Whether a change to its pods recreates all of them, which ends running jobs. If false, only
    new pods get the change.
    """
    idle_timeout_seconds: Count = 60
    """How long an idle worker stays."""
    allow: Allow = Allow()
    """Who else may reach the head on ports 8000, 8265 and 10001. The service accounts of these
    namespaces may read the cluster's token too."""
    dashboard: Dashboard | None = None
    """Publishes Ray's dashboard behind IAP. Without it, use `kubectl port-forward`."""


@final
class RayCluster(RaySettings):
    """A long-running Ray cluster with the autoscaler and token authentication."""


@final
class RayService(RaySettings):
    """Ray Serve applications on a Ray cluster of their own, which is upgraded with no downtime."""

    applications: Applications
    """As in Ray Serve's own config file."""
    restart_on_change: Flag = True
    """Whether a change to its pods starts a second Ray cluster, which takes over once it is ready.
    If false, the change waits until you run the `restart` command in the stack's outputs, and needs
    no spare capacity.
    """
    allow: Allow = Allow()
    """Who else may call the applications. They need no token, and cannot reach the dashboard."""
    timeout_seconds: Annotated[Positive, Field(le=LONGEST_REQUEST_SECONDS)] = 300
    """The request timeout. After an upgrade, the old Ray cluster stays this long to finish its
    requests.
    """


class Revision(Section):
    """One version of a service."""

    image: Image
    """Its image."""
    traffic: Annotated[Count, Field(le=100)]
    """Its percentage of requests."""
    command: list[Argument] | None = None
    """The program and its arguments. Default: the service's. `[]` runs the image's own."""
    env: Env = {}
    """Environment variables, added to the service's."""


class Server(Accelerated):
    """The keys that services and models share."""

    image: Image | None = None
    """The server's image. This or `revisions` is required."""
    revisions: dict[Annotated[str, name_of_at_most(12)], Revision] = {}
    """Versions that share the traffic. Name them so that the newest sorts last: v1, v2, v10."""
    port: Annotated[Positive, Field(le=65535)] = 8080
    """Where the container listens."""
    health_path: HealthPath | None = None
    """The path for the probes, which answers 200 while an instance can serve. Default: a TCP probe
    of the port.
    """
    env: Env = {}
    """Environment variables, each as text or `{secret: NAME}`."""
    concurrency: Annotated[Positive, Field(le=1000)] = 80
    """Requests that one instance serves at once."""
    timeout_seconds: Annotated[Positive, Field(le=LONGEST_REQUEST_SECONDS)] = 300
    """The request timeout, which includes any wait for a new instance to start."""
    startup_timeout_seconds: Annotated[Positive, Field(le=7200)] | None = None
    """How long a new instance may take to start listening. Default: 600 (240 on Cloud Run), 1800
    with a GPU.
    """
    min_instances: Count = 0
    """Instances kept, and billed, while idle."""
    max_instances: Positive = 3
    """The maximum number of instances of each revision."""
    security_context: SecurityContext = SecurityContext()
    """For the server's container. Not on Cloud Run."""
    domain: Domain | None = None
    """Opens it to the team's members through IAP: a host name, or `auto`. Default: private."""
    allow: Allow = Allow()
    """Callers from outside the team, who need no login. Not on Cloud Run."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.image and self.revisions:
            raise ValueError("needs exactly one of image and revisions. Set one.")
        total = sum(revision.traffic for revision in self.revisions.values())
        if self.revisions and total != 100:
            raise ValueError(
                f"its revisions' traffic adds up to {total}. Make the percentages add up to 100."
            )
        if self.min_instances > self.max_instances:
            raise ValueError(
                f"minInstances ({self.min_instances}) is above maxInstances "
                f"({self.max_instances}). Lower the first or raise the second."
            )
        return self


@final
class Service(Server):
    """An HTTP server that scales with requests and reads the team's bucket."""

    platform: Annotated[Literal["gke", "managed"], one_of("gke", "managed")] = "gke"
    """`gke` is Knative on the cluster, and `managed` is Cloud Run."""
    command: list[Argument] = []
    """The program and its arguments. Default: the image's."""

    @model_validator(mode="after")
    def _has_an_image(self) -> Self:
        if not self.image and not self.revisions:
            raise ValueError("needs exactly one of image and revisions. Set one.")
        return self


@final
class Notebook(Accelerated):
    """JupyterLab with `/data`, a persistent home directory and the team's Ray tokens."""

    image: Image | None = None
    """Any image with `jupyter lab` on its path. Default: Jupyter's `scipy-notebook`."""
    env: Env = {}
    """Environment variables, each as text or `{secret: NAME}`."""
    home_size: Annotated[Mebibytes, AfterValidator(_fits_a_disk)] = Field(
        default="20Gi", validate_default=True
    )
    """The size of the home directory's disk, which can grow but not shrink."""
    security_context: SecurityContext = SecurityContext()
    """For Jupyter's container."""
    stopped: Flag = False
    """Stops the pod, which frees its node. The home directory is kept."""
    domain: Domain | None = None
    """Opens it to the team's members through IAP: a host name, or `auto`. Default: port-forward."""
