"""Derives a pool's machine from what its author named."""

from dataclasses import dataclass

from gke_ml import catalog
from gke_ml.catalog import Accelerator, GpuLimit, Machine, TpuShape
from gke_ml.plan.findings import Findings, RefusedError
from gke_ml.spec.pools import DescribedMachine, Pool
from gke_ml.spec.problems import did_you_mean, listing

_COMFORTABLE_VCPUS_PER_GPU = 8
_LARGEST_TPU7X_CHIPS = 9216
_DESCRIBE = "If it is newer than the catalog, set machineType, zones and machine: {cpu, memory}."


@dataclass(frozen=True)
class Node:
    """One node of a pool."""

    machine: Machine
    accelerator: Accelerator | None = None
    count: int = 0
    topology: str | None = None
    hosts: int = 1
    """Nodes per TPU slice."""

    @property
    def is_gpu(self) -> bool:
        return self.accelerator is not None and self.accelerator.kind == "gpu"

    @property
    def is_tpu(self) -> bool:
        return self.accelerator is not None and self.accelerator.kind == "tpu"

    @property
    def autopilot_limit(self) -> GpuLimit | None:
        """The largest pod that Autopilot allows with these GPUs, if it sells them."""
        label = self.accelerator.label if self.accelerator else None
        limits = catalog.autopilot_gpu_limits()
        return next((x for x in limits if (x.accelerator, x.count) == (label, self.count)), None)


def bought_as(pool: Pool) -> str:
    """The pool's capacity mode, in the catalog's words."""
    if pool.reservation:
        return "reservation"
    return "flex-start" if pool.capacity == "queued" else pool.capacity


def derive_node(pool: Pool, findings: Findings, *, autopilot: bool) -> Node:
    if pool.machine:
        findings.warn(
            "`machine` is set, so gke-ml cannot check this machine type against its catalog."
        )
        node = _described_node(pool, pool.machine)
    else:
        node = _listed_node(pool, findings, autopilot)
    if pool.gpus_per_node and not node.is_gpu:
        raise RefusedError("gpusPerNode is for GPU pools. Remove it, or name a GPU.")
    if pool.topology and not node.is_tpu:
        raise RefusedError("topology is for TPU pools. Remove it, or name a TPU.")
    return node


def _listed_node(pool: Pool, findings: Findings, autopilot: bool) -> Node:
    machine = named_machine(pool.machine_type) if pool.machine_type else None
    name = pool.accelerator or (machine and machine.accelerator)
    if machine and not name:
        return Node(machine)
    accelerator = _named_accelerator(str(name))
    if autopilot and not accelerator.autopilot:
        choices = [a.name for a in catalog.accelerators().values() if a.autopilot]
        raise RefusedError(f"Autopilot has no {accelerator.name}. Use {listing(choices)}.")
    if accelerator.kind == "tpu":
        return _tpu_node(pool, accelerator, findings)
    return _gpu_node(pool, accelerator, autopilot)


def named_machine(name: str) -> Machine:
    if name not in catalog.machines():
        hint = did_you_mean(name, catalog.machines())
        raise RefusedError(f"the catalog has no machine {name}.{hint} {_DESCRIBE}")
    return catalog.machines()[name]


def _named_accelerator(name: str) -> Accelerator:
    if accelerator := catalog.find_accelerator(name):
        return accelerator
    names = list(catalog.accelerators())
    for unsupported, reason in catalog.UNSUPPORTED_ACCELERATORS.items():
        if unsupported in name.split("-"):
            raise RefusedError(f"{name} is not supported: {reason}. Use {listing(names)}.")
    raise RefusedError(
        f"the catalog has no accelerator {name}.{did_you_mean(name, names)} It has "
        f"{listing(names, 'and')}. {_DESCRIBE}"
    )


def gpu_nodes(accelerator: Accelerator) -> list[Node]:
    """Every way to have this GPU, smallest first."""
    machines = catalog.machines().values()
    nodes = [
        Node(m, accelerator, m.accelerators) for m in machines if m.accelerator == accelerator.label
    ]
    nodes += [
        Node(m, accelerator, limit.count)
        for limit in catalog.attached_gpu_limits()
        if limit.accelerator == accelerator.label
        for m in machines
        if m.family == "n1" and m.vcpus <= limit.max_vcpus and m.memory_gib <= limit.max_memory_gib
    ]
    return sorted(nodes, key=lambda node: (node.count, node.machine.vcpus, node.machine.memory_gib))


def default_gpu_nodes(accelerator: Accelerator) -> list[Node]:
    """Every machine that has this GPU built in, or else the default N1 for each count."""
    nodes = gpu_nodes(accelerator)
    if nodes[0].machine.accelerator:
        return nodes
    counts = sorted({node.count for node in nodes})
    return [
        _default_among([n for n in nodes if n.count == c and _may_be_chosen(n)]) for c in counts
    ]


def _may_be_chosen(node: Node) -> bool:
    # N1 takes GPUs in every size; its standard sizes have the memory that a worker wants.
    return node.machine.automatic and not node.machine.name.startswith("n1-high")


def _gpu_node(pool: Pool, accelerator: Accelerator, autopilot: bool) -> Node:
    offered = gpu_nodes(accelerator)
    if autopilot:
        offered = [node for node in offered if node.machine.automatic and node.autopilot_limit]
    where = " on Autopilot" if autopilot else ""
    if pool.machine_type:
        nodes = [node for node in offered if node.machine.name == pool.machine_type]
        if not nodes:
            choices = dict.fromkeys(node.machine.name for node in offered)
            raise RefusedError(
                f"{pool.machine_type} cannot have {accelerator.name} GPUs{where}. Leave "
                f"machineType out, or use {listing(choices)}."
            )
    else:
        nodes = [node for node in offered if _may_be_chosen(node)]
    counted = [node for node in nodes if pool.gpus_per_node in (None, node.count)]
    if not counted:
        counts = listing(dict.fromkeys(node.count for node in nodes))
        raise RefusedError(
            f"{pool.machine_type or 'a node'} cannot have {pool.gpus_per_node} "
            f"{accelerator.name} GPUs{where}. Set gpusPerNode to {counts}."
        )
    sold = [node for node in counted if bought_as(pool) in node.machine.capacity]
    if not sold:
        others = [node.count for node in nodes if bought_as(pool) in node.machine.capacity]
        raise _not_sold(counted[0], [f"gpusPerNode: {count}" for count in others[:1]])
    return _default_among(sold)


def _default_among(nodes: list[Node]) -> Node:
    """The smallest comfortable node of the oldest edition, which no later edition can change."""
    oldest = min((node.machine.edition, node.count) for node in nodes)
    nodes = [node for node in nodes if (node.machine.edition, node.count) == oldest]
    roomy = (n for n in nodes if n.machine.vcpus >= _COMFORTABLE_VCPUS_PER_GPU * n.count)
    return next(roomy, nodes[-1])


def _not_sold(node: Node, other_fixes: list[str]) -> RefusedError:
    modes = node.machine.capacity
    name = node.accelerator.name.upper() if node.accelerator else ""
    reserve = ["reservation: NAME"] if "reservation" in modes else []
    fixes = ["capacity: spot", *reserve, *other_fixes]
    return RefusedError(
        f"{'one' if node.count == 1 else node.count} {name} per node ({node.machine.name}) is "
        f"sold only as {listing(modes)}. Set {', or '.join(fixes)}."
    )


def _tpu_node(pool: Pool, accelerator: Accelerator, findings: Findings) -> Node:
    offered = [shape for shape in catalog.tpu_shapes() if shape.accelerator == accelerator.label]
    shapes = [shape for shape in offered if pool.machine_type in (None, shape.machine)]
    if not shapes:
        machines = listing(dict.fromkeys(shape.machine for shape in offered))
        raise RefusedError(
            f"{pool.machine_type} has no {accelerator.name} chips. Leave machineType out, or use "
            f"{machines}."
        )
    matching = [shape for shape in shapes if pool.topology in (None, shape.topology)]
    if not matching and accelerator.name == "tpu7x" and _is_whole_cubes(str(pool.topology)):
        findings.warn(
            f"Google does not list {pool.topology} for tpu7x, though it fits Google's rule for "
            "topologies. Check that it is sold, or use one that `gke-ml hardware tpu7x` lists."
        )
        hosts = catalog.chips_in(str(pool.topology)) // 4
        matching = [TpuShape(accelerator.label, str(pool.topology), shapes[0].machine, hosts)]
    if not matching:
        small = dict.fromkeys(shape.topology for shape in shapes if shape.chips <= 256)
        more = (
            f"; `gke-ml hardware {accelerator.name}` lists all" if len(small) < len(shapes) else ""
        )
        raise RefusedError(
            f"{pool.machine_type or accelerator.name} has no topology {pool.topology}. Use "
            f"{listing(small)}{more}."
        )
    shape = min(matching, key=lambda shape: (shape.chips, not shape.preferred))
    machine = catalog.machines()[shape.machine]
    node = Node(machine, accelerator, machine.accelerators, shape.topology, shape.hosts)
    if bought_as(pool) not in machine.capacity:
        raise _not_sold(node, [])
    return node


def _is_whole_cubes(topology: str) -> bool:
    sides = [int(side) for side in topology.split("x")]
    is_ordered = len(sides) == 3 and sides == sorted(sides)
    is_small_enough = catalog.chips_in(topology) <= _LARGEST_TPU7X_CHIPS
    return is_ordered and is_small_enough and all(side % 4 == 0 for side in sides)


def _described_node(pool: Pool, facts: DescribedMachine) -> Node:
    name = str(pool.machine_type)
    accelerator = None
    if pool.accelerator:
        kind = "tpu" if facts.chips or pool.accelerator.startswith("tpu") else "gpu"
        new = Accelerator(pool.accelerator, pool.accelerator, kind)
        accelerator = catalog.find_accelerator(pool.accelerator) or new
    count = (facts.chips or pool.gpus_per_node or 0) if accelerator else 0
    family = name.partition("-")[0]
    machine = Machine(
        name=name,
        family=family,
        series=family,
        vcpus=facts.cpu,
        memory_gib=facts.memory / 1024,
        accelerator=accelerator.label if accelerator else None,
        accelerators=count,
        local_ssds=facts.local_ssds,
        boot_disk=facts.boot_disk,
        arch=facts.arch,
        capacity=catalog.EVERY_CAPACITY,
    )
    if accelerator is None or accelerator.kind == "gpu":
        if accelerator and not count:
            raise RefusedError(
                "with `machine` set, gke-ml cannot know how many GPUs a node has. Set gpusPerNode."
            )
        return Node(machine, accelerator, count)
    if not facts.chips or not pool.topology or catalog.chips_in(pool.topology) % count:
        raise RefusedError(
            "with `machine` set, a TPU pool needs machine.chips, and a topology that is a whole "
            "number of such machines. Set both."
        )
    return Node(
        machine, accelerator, count, pool.topology, catalog.chips_in(pool.topology) // count
    )
