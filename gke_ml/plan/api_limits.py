"""Refuses settings that are each valid, but that make an object which an API would refuse."""

import json
import re
from collections.abc import Collection

from gke_ml.plan.ceilings import selectors_by_class
from gke_ml.plan.findings import Findings
from gke_ml.plan.hardware.pools import PoolPlan
from gke_ml.plan.sharing.kueue import check_flavors
from gke_ml.plan.teams import TeamPlan
from gke_ml.spec import Stack
from gke_ml.spec.values import IMAGE_NAME

# etcd takes 1.5 MiB, of which defaults, field managers and the status need some.
_LARGEST_OBJECT_BYTES = 1_500_000
_LONGEST_CEL_EXPRESSION = 100_000
# The API server stores more, after which KubeRay can read no team's clusters.
_MOST_REPLICAS = 2**31 - 1
_LABELS_OF_JOBS = ("controller-uid", "job-name")


def check_api_limits(
    stack: Stack, pools: Collection[PoolPlan], teams: Collection[TeamPlan], findings: Findings
) -> None:
    _check_stack_name(stack, pools, findings.at("name"))
    for key in sorted(stack.labels.keys() & set(_LABELS_OF_JOBS)):
        findings.at("labels", key).warn(
            "Kubernetes sets this label on a Job's pods, and refuses every Job from `gke-ml job` "
            "that has it. Rename it."
        )
    if stack.mirror and not re.fullmatch(IMAGE_NAME, f"{stack.mirror}/charts"):
        findings.at("mirror").error(
            "this is not valid at the start of an image's name. Start and end each part with a "
            "letter or digit."
        )
    for pool in pools:
        _check_selector(pool, findings.at("pools", pool.name))
    if stack.has_queues:
        check_flavors(pools, findings.at("pools"))
    if stack.has_queues or any(team.scope.has_ceilings for team in teams):
        count = sum(bool(pool.node.accelerator) for pool in pools)
        listed = selectors_by_class(stack, pools)
        _check_expression(listed, count, "GPU and TPU pools", findings.at("pools"))
    listed = json.dumps([team.scope.repository.name for team in teams])
    _check_expression(listed, len(teams), "teams", findings.at("teams"))
    for team in teams:
        _check_workloads(team, findings.at("teams", team.name))


def _check_stack_name(stack: Stack, pools: Collection[PoolPlan], findings: Findings) -> None:
    if stack.name.partition("-")[0] == "system":
        is_used = stack.teams and any(pool.placement.priority_class for pool in pools)
        (findings.error if is_used else findings.warn)(
            "each GPU or TPU pool gets a PriorityClass that starts with this name, and Kubernetes "
            "keeps those that start with system- for itself. Choose another name."
        )
    if stack.network.existing or stack.cluster.existing:
        return
    if len(stack.name) == 1:
        findings.error(
            "the Cloud NAT gateway gets this name, and its name needs at least two characters. "
            "Choose a longer name."
        )
    if stack.name == "default":
        findings.warn(
            "the VPC gets this name, and `up` fails if the project still has its default network. "
            "Choose another name, or delete that network."
        )


def _check_selector(pool: PoolPlan, findings: Findings) -> None:
    for key, value in pool.placement.selector.items():
        if value != value.strip("-"):
            findings.error(
                f"its pods would select {key}={value}, and a label's value cannot start or end "
                "with a hyphen. Correct it."
            )


def _check_expression(cel: str, count: int, things: str, findings: Findings) -> None:
    if len(cel) > _LONGEST_CEL_EXPRESSION:
        findings.error(
            f"the admission policy that lists {things} can hold about "
            f"{count * _LONGEST_CEL_EXPRESSION // len(cel)} like these, and there are {count}. "
            "Merge or remove some."
        )


def _check_workloads(team: TeamPlan, findings: Findings) -> None:
    for workload in team.workloads:
        spec = workload.restarts_on or [usage.pod.template for usage in workload.usages(team.name)]
        text = json.dumps(spec, ensure_ascii=False, separators=(",", ":"))
        if (size := len(text.encode(errors="replace"))) > _LARGEST_OBJECT_BYTES:
            findings.at(workload.key, workload.name).error(
                f"its manifest would have {size:,} bytes, and Kubernetes stores about "
                f"{_LARGEST_OBJECT_BYTES:,}. Move long values from env to files under /data, or "
                "split it in two."
            )
    clusters = [(ray.key, ray) for ray in team.ray]
    clusters += [(service.key, service.cluster) for service in team.ray_services]
    for key, ray in clusters:
        for group in ray.groups:
            if group.max_replicas > _MOST_REPLICAS:
                findings.at(key, ray.name, "workers", group.name).error(
                    f"its pool holds {group.max_replicas:,} such workers, which is more than "
                    "KubeRay can count. Set maxReplicas."
                )
