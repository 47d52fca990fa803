"""Settings for named hardware."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from gke_ml.spec.model import Section
from gke_ml.spec.values import (
    Count,
    Flag,
    Mebibytes,
    Positive,
    Zone,
    list_of,
    matching,
    one_of,
)

MachineType = Annotated[
    str,
    matching(r"[a-z][-a-z0-9]{0,61}[a-z0-9]", "a machine type such as n2-standard-16", lower=True),
]
Zones = Annotated[list[Zone], *list_of()]
_Word = Annotated[
    str,
    matching(r"[a-z0-9]([-a-z0-9.+]{0,61}[a-z0-9])?", "a name such as l4 or 1g.10gb", lower=True),
]
_Topology = Annotated[
    str,
    matching(r"[1-9]\d{0,2}(x[1-9]\d{0,2}){1,2}", "a topology such as 2x2 or 2x2x4", lower=True),
]
_Reservation = Annotated[
    str,
    matching(
        r"(projects/[-a-z0-9]{1,30}/reservations/)?[a-z]([-a-z0-9]{0,61}[a-z0-9])?"
        r"(/reservationBlocks/[-a-z0-9]{1,63}(/reservationSubBlocks/[-a-z0-9]{1,63})?)?",
        "a reservation's name or projects/PROJECT/reservations/NAME",
    ),
]
_RunSeconds = Annotated[Positive, Field(ge=600, le=604800)]
_Driver = Annotated[Literal["default", "latest"], one_of("default", "latest")]
_DiskSize = Annotated[Positive, Field(ge=50, le=65536)]
_USE_FALLBACK = " To try another when the first is unavailable, add fallback: [{capacity: spot}]."
# With many more, GKE would come back to the first steps before it had reached the last.
_MOST_FALLBACK_STEPS = 9


def _one_accelerator(value: object) -> object:
    if isinstance(value, list):
        raise ValueError(
            "takes a single value. To try another GPU when the first is unavailable, add "
            "fallback: [{accelerator: NAME}]."
        )
    return value


class Sharing(Section):
    """Lets several pods use one GPU. Each pod gets one share."""

    time_sharing: Annotated[Count, Field(ge=2, le=48)] | None = None
    """Pods that take turns on each GPU or MIG partition. They share its memory."""
    mig: _Word | None = None
    """MIG partition size, such as `1g.10gb`."""


class DescribedMachine(Section):
    """The size of a `machineType` that `gke-ml hardware` does not list yet."""

    cpu: Positive
    """Its vCPUs."""
    memory: Mebibytes
    """Its memory."""
    boot_disk: _Word = "hyperdisk-balanced"
    """A boot disk type that it accepts."""
    local_ssds: Count = 0
    """The local SSDs that come with it."""
    arch: Annotated[Literal["amd64", "arm64"], one_of("amd64", "arm64")] = "amd64"
    """Its CPU architecture."""
    chips: Positive | None = None
    """Its TPU chips."""


class FallbackStep(Section):
    """Other hardware or capacity for a pool, as one rule of its ComputeClass. A key that you leave
    out has the pool's value.
    """

    accelerator: _Word | None = None
    """Another kind of GPU. The pool's `machineType` and `driver` then do not apply."""
    machine_type: MachineType | None = None
    """Another machine type."""
    gpus_per_node: Positive | None = None
    """GPUs on each node. Default: as many as the pool's own nodes have, if Google sells that."""
    capacity: (
        Annotated[
            Literal["on-demand", "spot", "flex-start"], one_of("on-demand", "spot", "flex-start")
        ]
        | None
    ) = None
    """Its nodes' provisioning model. A ComputeClass cannot use `queued`."""
    reservation: _Reservation | None = None
    """A specific reservation. The pool's own is never inherited."""
    max_nodes: Positive | None = None
    """The maximum number of nodes of this step, in addition to the pool's own `maxNodes`."""
    max_run_seconds: _RunSeconds | None = None
    """How long a flex-start node lives."""
    zones: Zones | None = None
    """The nodes' zones. `[]` means all of the region's that have the hardware."""
    driver: _Driver | None = None
    """GKE's NVIDIA driver."""
    disk_size_gb: _DiskSize | None = None
    """Boot disk size."""
    machine: DescribedMachine | None = None
    """The size of a `machineType` that `gke-ml hardware` does not list."""

    @model_validator(mode="after")
    def _describes_its_own_machine(self) -> Self:
        if self.machine and not self.machine_type:
            raise ValueError("has machine but no machineType. Set machineType too.")
        return self


class Pool(Section):
    """An autoscaling node pool. Autopilot has no node pools, so there it only sets the node
    selectors of the pods that name it.
    """

    machine_type: MachineType | None = None
    """The nodes' machine type. Required for CPU pools. Default: one that has the `accelerator`."""
    accelerator: Annotated[_Word, BeforeValidator(_one_accelerator)] | None = None
    """A GPU or TPU, by short name (`l4`, `h100`, `v6e`) or by GKE's label."""
    gpus_per_node: Positive | None = None
    """GPUs on each node. Default: what `machineType` has, or else the fewest that Google sells with
    this `capacity`.
    """
    topology: _Topology | None = None
    """A TPU slice's shape. Default: the smallest."""
    min_nodes: Count = 0
    """Nodes kept, and billed, while idle."""
    max_nodes: Positive | None = None
    """The maximum number of nodes, across all zones. This or `maxSlices` is required, to limit the
    bill.
    """
    max_slices: Annotated[Positive, Field(le=256)] | None = None
    """The maximum number of TPU slices. Each multi-host slice is a node pool of its own."""
    capacity: Annotated[
        Literal["on-demand", "spot", "flex-start", "queued"],
        one_of("on-demand", "spot", "flex-start", "queued", if_several=_USE_FALLBACK),
    ] = "on-demand"
    """The nodes' provisioning model. `queued` is flex-start with queued provisioning."""
    reservation: _Reservation | None = None
    """A specific reservation's name, or the full path of a shared one. Name its zone in `zones`."""
    max_run_seconds: _RunSeconds | None = None
    """How long a flex-start or queued node lives. Default: seven days."""
    zones: Zones = []
    """The nodes' zones. Default: those of the region that have the hardware."""
    sharing: Sharing | None = None
    """GPU time-sharing and MIG."""
    fast_network: Flag = False
    """RDMA between H200 or B200 nodes, through GKE's automatic network profile."""
    driver: _Driver | None = None
    """GKE's NVIDIA driver. Default: `default`, or `latest` for GPUs that need a newer one."""
    disk_size_gb: _DiskSize | None = None
    """Boot disk size. Default: 100, or 200 with accelerators."""
    machine: DescribedMachine | None = None
    """The size of a `machineType` that `gke-ml hardware` does not list."""
    fallback: Annotated[list[FallbackStep], Field(max_length=_MOST_FALLBACK_STEPS)] = []
    """Other hardware or capacity, which GKE tries in order when the pool's own nodes are
    unavailable or at `maxNodes`.
    """

    @property
    def is_flex_start(self) -> bool:
        return self.capacity in ("flex-start", "queued")

    @model_validator(mode="after")
    def _is_bounded_hardware(self) -> Self:
        if not self.machine_type and not self.accelerator:
            raise ValueError("names no hardware. Set machineType, or accelerator.")
        if (self.max_nodes is None) == (self.max_slices is None):
            raise ValueError(
                "needs exactly one of maxNodes and maxSlices, to limit the bill. Set maxNodes, "
                "or maxSlices for TPUs."
            )
        ceiling = self.max_nodes or self.max_slices or 0
        if self.min_nodes > ceiling:
            key = "maxNodes" if self.max_nodes else "maxSlices"
            raise ValueError(
                f"minNodes ({self.min_nodes}) is above {key} ({ceiling}). Lower the first or "
                "raise the second."
            )
        if self.machine and not self.machine_type:
            raise ValueError("has machine but no machineType. Set machineType too.")
        return self
