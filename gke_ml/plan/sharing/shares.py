"""Divides each accelerator pool among the teams, so that no accelerator is promised twice.

Standing Ray clusters, notebooks and services run outside the queues. Their maximum is therefore
taken off first: from their team's guarantee, then from what is guaranteed to nobody.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from gke_ml.plan.findings import Findings, RefusedError
from gke_ml.plan.hardware.pools import PoolPlan, find_pool
from gke_ml.plan.rounding import ceil_div
from gke_ml.plan.teams import TeamPlan
from gke_ml.spec import Stack

# A job that names no priority gets 0 from Kueue, so that is `normal`.
PRIORITIES = {"low": -100, "normal": 0, "high": 100}
# Not `default`, into which Kueue puts everything that names no queue. It would suspend the RayJobs
# that use a standing cluster, and KubeRay then fails them.
QUEUE_NAME = "jobs"


@dataclass(frozen=True)
class Share:
    """One team's part of one pool, in GPUs or TPU chips."""

    team: str
    quota: int | None
    guarantee: int
    standing: int
    """The most that its workloads outside the queues can take."""

    @property
    def held(self) -> int:
        """What is set aside for the team."""
        return max(self.guarantee, self.standing)

    @property
    def guaranteed_to_jobs(self) -> int:
        return self.held - self.standing

    @property
    def may_borrow(self) -> int | None:
        return None if self.quota is None else max(0, self.quota - self.held)


@dataclass(frozen=True)
class PoolShares:
    pool: PoolPlan
    by_team: dict[str, Share]

    @property
    def unpromised(self) -> int:
        return max(0, self.pool.max_accelerators - sum(s.held for s in self.by_team.values()))

    @property
    def for_jobs(self) -> int:
        """What all the queues can admit together."""
        return self.unpromised + sum(share.guaranteed_to_jobs for share in self.by_team.values())


def plan_shares(
    stack: Stack, pools: dict[str, PoolPlan], teams: Sequence[TeamPlan], findings: Findings
) -> dict[str, PoolShares]:
    for team in teams:
        _check_settings(team, pools, findings.at("teams", team.name))
    shares = {}
    for name, pool in pools.items():
        if pool.settings.capacity == "queued" and not stack.has_queues:
            findings.at("pools", name).warn(
                "only Kueue makes a queued pool grow, and gke-ml sets up Kueue only if a team has "
                "a guarantee. Give a team a guarantee, or set capacity: flex-start."
            )
        if pool.node.accelerator:
            by_team = {team.name: _share(team, pool, findings) for team in teams}
            shares[name] = PoolShares(pool, by_team)
            if stack.has_queues:
                _check_total(shares[name], findings.at("pools", name))
    return shares


def _check_settings(team: TeamPlan, pools: dict[str, PoolPlan], findings: Findings) -> None:
    quota, guarantee = team.scope.settings.quota, team.scope.settings.guarantee
    for key, amounts in (("quota", quota or {}), ("guarantee", guarantee)):
        for name, amount in amounts.items():
            with findings.entry(key, name) as entry:
                if not find_pool(pools, name, entry).node.accelerator:
                    raise RefusedError(
                        f"counts GPUs or TPU chips, and pool {name} has none. Remove it."
                    )
                if key == "guarantee" and quota is not None and amount > quota.get(name, 0):
                    raise RefusedError(
                        f"{amount} is above the team's quota of {quota.get(name, 0)}. Lower it, "
                        f"or raise quota.{name}."
                    )


def _share(team: TeamPlan, pool: PoolPlan, findings: Findings) -> Share:
    settings = team.scope.settings
    slots = sum(usage.max_slots for usage in team.usages if usage.pool.name == pool.name)
    standing = ceil_div(slots, pool.shares_per_accelerator)
    quota = settings.quota_for(pool.name)
    guarantee = settings.guarantee.get(pool.name, 0)
    if quota is not None and standing > quota:
        findings.at("teams", team.name, "quota", pool.name).warn(
            f"the team's workloads could ask for {pool.accelerators(standing)} at once; pods past "
            f"its quota of {quota} will be refused. Raise the quota, or lower their maxReplicas or "
            "maxInstances."
        )
        standing = quota
    share = Share(team.name, quota, guarantee, standing)
    if guarantee:
        _check_guarantee(share, pool, findings.at("teams", team.name, "guarantee", pool.name))
    return share


def _check_guarantee(share: Share, pool: PoolPlan, findings: Findings) -> None:
    chips = pool.node.count * pool.node.hosts
    if not share.guaranteed_to_jobs:
        findings.warn(
            f"the team's long-running workloads can take {pool.accelerators(share.standing)}, "
            "which leaves none guaranteed to its jobs. Raise the guarantee, or lower their "
            "maxReplicas or maxInstances."
        )
    elif pool.node.is_tpu and share.guarantee % chips:
        findings.warn(
            f"jobs take {chips} chips at a time, so {share.guarantee % chips} of these can only "
            f"be lent to other teams. Use a multiple of {chips}."
        )


def _check_total(shares: PoolShares, findings: Findings) -> None:
    holders = [share for share in shares.by_team.values() if share.held]
    total, size = sum(share.held for share in holders), shares.pool.max_accelerators
    unit, limit = "GPUs" if shares.pool.node.is_gpu else "chips", shares.pool.limit_key
    if total > size and any(share.guarantee for share in holders):
        parts = ", ".join(
            f"{s.team}: {s.held} for long-running workloads"
            if s.standing > s.guarantee
            else f"{s.team}: {s.held}"
            for s in holders
        )
        findings.error(
            f"{total} {unit} are guaranteed ({parts}), but the pool has {size}. Lower the "
            "guarantees, or the workloads' maxReplicas or maxInstances, or raise the pool's "
            f"{limit}."
        )
    elif not shares.for_jobs:
        findings.warn(
            f"long-running workloads can take the whole pool ({shares.pool.accelerators(size)}), "
            "so no job will start here. To run jobs too, lower their maxReplicas or "
            f"maxInstances, or raise the pool's {limit}."
        )
