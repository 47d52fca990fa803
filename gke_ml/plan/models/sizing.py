"""Chooses a model's accelerators, and refuses what cannot fit them."""

from collections.abc import Mapping
from dataclasses import dataclass

from gke_ml.catalog.models import OpenModel
from gke_ml.plan.findings import Findings, RefusedError
from gke_ml.plan.hardware.pools import PoolPlan
from gke_ml.plan.models.advice import Demand, what_would_fit
from gke_ml.plan.models.arguments import MAX_LENGTH, TENSOR_PARALLEL, Arguments
from gke_ml.plan.models.fit import (
    SHORTEST_USEFUL_CONTEXT,
    USUAL_CONTEXT,
    Fit,
    can_split,
    devices_on,
    estimate,
    gib,
    possible_fits,
    smallest_holding,
    weakest_step,
)
from gke_ml.spec import Stack
from gke_ml.spec.models import Model


@dataclass(frozen=True)
class Sizing:
    accelerators: int | None
    """The GPUs to ask for; None on a TPU, whose pod takes every chip."""
    tensor_parallel: int
    fit: Fit | None
    """None where the model or the hardware is unknown."""


def plan_sizing(
    pool: PoolPlan, settings: Model, shape: OpenModel | None, args: Arguments, findings: Findings
) -> Sizing:
    devices = devices_on(pool)
    groups = args.pipeline_parallel * args.data_parallel
    stated = None if devices.is_tpu else settings.accelerators
    available = min(stated or devices.count, devices.count)
    if (needed := (args.tensor_parallel or 1) * groups) > available:
        limit = "accelerators is" if stated == available else f"a pod on pool {pool.name} can have"
        raise RefusedError(
            f"args spread the model over {needed} devices, and {limit} {available}. Remove the "
            "parallel sizes from args, or give it more accelerators."
        )
    size = args.tensor_parallel or available // groups
    if shape and args.tensor_parallel and not can_split(shape, size):
        raise RefusedError(
            f"{TENSOR_PARALLEL} is {size}, which does not suit its {shape.attention_heads} "
            f"attention heads and {shape.kv_heads} KV heads. Remove it from args."
        )
    if shape and not args.tensor_parallel:
        size = max(ways for ways in range(1, size + 1) if can_split(shape, ways))
        if not stated and not devices.is_tpu:
            wanted = args.max_length or min(shape.context_length, USUAL_CONTEXT)
            least = smallest_holding(possible_fits(shape, devices, args), wanted)
            size = least.tensor_parallel if least else size
    elif not args.tensor_parallel:
        # The heads of few models can be split over 3, 5, 6 or 7 devices.
        size = 1 << (size.bit_length() - 1)
    if (stated or devices.is_tpu) and size * groups < available:
        findings.warn(
            f"vLLM will use {size * groups} of its {available} devices, since it splits a model by "
            f"attention heads and {TENSOR_PARALLEL}. The others are billed and idle, so give it "
            "fewer."
        )
    fit = estimate(shape, devices, size, args) if shape and devices.memory_mib else None
    return Sizing(settings.accelerators if devices.is_tpu else stated or size * groups, size, fit)


def check_fit(
    stack: Stack,
    pools: Mapping[str, PoolPlan],
    pool: PoolPlan,
    shape: OpenModel,
    args: Arguments,
    fit: Fit,
    findings: Findings,
) -> None:
    """Only the weights are certain, so only they are a reason to refuse."""
    if args.max_length and args.max_length > shape.context_length:
        findings.at("args").warn(
            f"{MAX_LENGTH} is above the model's {shape.context_length:,} tokens, which vLLM "
            "refuses unless other options scale the model's positions. Lower it."
        )
    tokens = args.max_length or min(shape.context_length, SHORTEST_USEFUL_CONTEXT)
    if fit.cache_tokens >= tokens:
        return
    fix = what_would_fit(stack, pools, pool, Demand(shape, args, tokens))
    where = _hardware(pool, fit.tensor_parallel * args.pipeline_parallel)
    if fit.holds_weights:
        has_room = fit.cache_tokens >= SHORTEST_USEFUL_CONTEXT
        shorter = args.max_length and has_room and MAX_LENGTH not in fix
        findings.warn(
            f"its weights leave about {gib(fit.cache_mib)} on {where} for the KV cache, or "
            f"{fit.cache_tokens:,} tokens, so vLLM may not start with a context of {tokens:,}. "
            f"{fix}{f' Or lower {MAX_LENGTH}.' if shorter else ''}"
        )
        return
    problem = (
        f"its weights take {gib(fit.weights_mib)}, and vLLM can use only {gib(fit.budget_mib)} on "
        f"{where}."
    )
    if not args.may_shrink_weights:
        raise RefusedError(f"{problem} {fix}")
    findings.warn(f"{problem} If args shrink them enough, set their new size in shape.weights.")


def _hardware(pool: PoolPlan, devices: int) -> str:
    step = weakest_step(pool)
    name = step.node.accelerator.name if step.node.accelerator else ""
    if step is not pool.steps[0]:
        name += " in the pool's fallback"
    if pool.shares_per_accelerator > 1:
        return f"its share of one {name}"
    return f"{max(devices * step.node.count // devices_on(step).count, 1)} x {name}"
