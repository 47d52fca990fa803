"""Joins a pool's steps into one pool, and refuses those that one pod could not run on."""

from collections.abc import Sequence
from dataclasses import replace

from gke_ml.plan.findings import Findings, RefusedError
from gke_ml.plan.hardware.nodes import Node
from gke_ml.plan.hardware.placement import class_placement
from gke_ml.plan.hardware.pool_plan import PoolPlan
from gke_ml.plan.hardware.resources import Resources
from gke_ml.plan.hardware.steps import hardware_of
from gke_ml.plan.rounding import ceil_div
from gke_ml.spec import Stack

NodesByStep = list[tuple[PoolPlan, int]]


def check_first_step(stack: Stack, pool: PoolPlan) -> None:
    if stack.cluster.existing and not stack.autopilot:
        raise RefusedError(
            "each step needs a node pool with the ComputeClass's label and taint, and gke-ml makes "
            "no node pools on an existing cluster. Remove fallback."
        )
    if pool.settings.capacity == "queued":
        raise RefusedError(
            "a ComputeClass cannot use queued provisioning. Set the pool's capacity to flex-start, "
            "or remove fallback."
        )
    if pool.node.hosts > 1:
        raise RefusedError(
            "GKE can wait almost ten hours for a multi-host TPU slice before it tries the next "
            "step. Remove fallback, and make a second pool."
        )


def check_kind(first: Node, node: Node) -> None:
    """One pod template has to serve every step."""
    if _kind(node) != _kind(first):
        raise RefusedError(
            f"the pool has {_kind(first)} and this step has {_kind(node)}, and one pod cannot run "
            "on both. Make this step a pool of its own."
        )
    if node.machine.arch != first.machine.arch:
        raise RefusedError(
            f"the pool is {first.machine.arch} and {node.machine.name} is {node.machine.arch}, "
            "which needs other images. Make this step a pool of its own."
        )


def _kind(node: Node) -> str:
    if node.accelerator and node.is_tpu:
        return f"{node.accelerator.name} TPUs in the topology {node.topology}"
    return "GPUs" if node.is_gpu else "no accelerators"


def check_step(
    stack: Stack, earlier: Sequence[PoolPlan], step: PoolPlan, findings: Findings
) -> None:
    first = earlier[0]
    if any((hardware_of(each), each.zones) == (hardware_of(step), step.zones) for each in earlier):
        raise RefusedError(
            "the pool or an earlier step has the same hardware, capacity and zones. Change one of "
            "them, or remove this step."
        )
    if step.shares_per_accelerator != first.shares_per_accelerator:
        raise RefusedError(
            f"{step.shares_per_accelerator} pods would share each GPU of this step, and "
            f"{first.shares_per_accelerator} each GPU of the pool, so no quota could count both. "
            "Make this step a pool of its own."
        )
    if step.node.count != first.node.count:
        findings.warn(
            f"its nodes have {step.node.count} GPUs and the pool's own have {first.node.count}, so "
            f"a pod gets at most {min(step.node.count, first.node.count)}, and may leave the rest "
            "of a larger node idle but billed. Set gpusPerNode on both to a count that both are "
            "sold with."
        )
    if stack.has_queues and sum(each.is_flex_start for each in earlier) > 1:
        findings.warn(
            "GKE waits 15 minutes at each flex-start step, and Kueue requeues a job that has no "
            "pods ready after 30, so jobs may never get this far. Move this step up."
        )


def join(stack: Stack, steps: Sequence[PoolPlan], findings: Findings) -> PoolPlan:
    first = steps[0]
    if stack.autopilot and any(step.max_nodes != first.max_nodes for step in steps):
        findings.warn(
            "Autopilot cannot limit a single step, so any step can grow to the sum of all their "
            "maxNodes. Cost and quota allow for that."
        )
    placement = class_placement(stack, first.name, [step.placement for step in steps])
    zones = {zone for step in steps for zone in step.zones}
    return replace(
        first,
        zones=tuple(sorted(zones)) if all(step.zones for step in steps) else (),
        max_nodes=sum(step.max_nodes for step in steps),
        room=Resources.least(step.room for step in steps),
        placement=placement,
        node_pools=tuple(name for step in steps for name in step.node_pools),
        chain=tuple(replace(step, placement=placement) for step in steps),
    )


def at_full_scale(stack: Stack, pool: PoolPlan) -> list[NodesByStep]:
    """The ways in which a pool can be full, of which a bound must take the worst.

    On Standard all steps can be full at once. Autopilot limits only their sum, all of which may
    come from any one.
    """
    if not stack.autopilot or not pool.chain:
        return [[(step, step.max_nodes) for step in pool.steps]]
    if not pool.node.accelerator:
        return [[(step, pool.max_nodes)] for step in pool.steps]
    return [[(step, ceil_div(pool.max_accelerators, step.node.count))] for step in pool.steps]


def most_nodes(stack: Stack, pool: PoolPlan) -> int:
    return max(sum(nodes for _, nodes in way) for way in at_full_scale(stack, pool))
