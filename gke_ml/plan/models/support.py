"""The hardware on which vLLM's own images run."""

from gke_ml.catalog.models import OpenModel
from gke_ml.plan.findings import Findings, RefusedError
from gke_ml.plan.hardware.pools import PoolPlan

# The GPU image is compiled for compute capability 7.5 and later.
_BEFORE_TURING = ("p4", "v100")
_BEFORE_AMPERE = (*_BEFORE_TURING, "t4")
_EXPERIMENTAL_TPUS = ("v4", "v5p")


def why_unsuitable(pool: PoolPlan, shape: OpenModel | None, *, stock: bool = True) -> str | None:
    """With the fix. `stock` says whether the image is the one that gke-ml chooses."""
    if pool.node.accelerator is None:
        return f"pool {pool.name} has no accelerators. Name a pool of GPUs or TPUs."
    if pool.node.hosts > 1:
        return (
            f"a model runs on one node, and a {pool.node.topology} slice of pool {pool.name} has "
            f"{pool.node.hosts}. Name a single-host pool."
        )
    if pool.settings.capacity == "queued":
        return (
            f"pool {pool.name} is queued, so only jobs from `gke-ml job` make it grow. Name a "
            "pool with another capacity, such as flex-start."
        )
    for name in (step.node.accelerator.name for step in pool.steps if step.node.accelerator):
        if stock and name in _BEFORE_TURING:
            return f"vLLM's image does not support {name} GPUs. Use l4, or set an image that does."
        if shape and shape.needs_ampere and name in _BEFORE_AMPERE:
            return f"{shape.name} needs bfloat16, which {name} GPUs lack. Use l4 or a later GPU."
    return None


def check_support(
    pool: PoolPlan, shape: OpenModel | None, findings: Findings, *, stock: bool
) -> None:
    if problem := why_unsuitable(pool, shape, stock=stock):
        raise RefusedError(problem)
    if stock and pool.node.accelerator and pool.node.accelerator.name in _EXPERIMENTAL_TPUS:
        findings.warn(f"vLLM is experimental on {pool.node.accelerator.name}. Prefer v5e or v6e.")
