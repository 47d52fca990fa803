"""Lets the pods of a job find each other, and keeps them in one zone."""

from gke_ml.plan import names
from gke_ml.plan.hardware.placement import ZONE_LABEL
from gke_ml.plan.hardware.pools import most_nodes_in_one_zone
from gke_ml.plan.jobs.request import JobRequest
from gke_ml.plan.manifests.core import EnvVar, PodAffinity, PodAffinityTerm
from gke_ml.plan.pods import containers
from gke_ml.plan.pods.template import SAFE_TO_EVICT, PodPlan, selector_of
from gke_ml.plan.rounding import ceil_div

TORCH_PORT = 29500
JAX_PORT = 8482
# torchrun's own limit is 15 minutes, which a pod that waits for its node can outlast.
_RENDEZVOUS_SECONDS = 3600
_INDEX = "metadata.annotations['batch.kubernetes.io/job-completion-index']"
_JOB = "metadata.labels['batch.kubernetes.io/job-name']"


def use_every_gpu(pod: PodPlan) -> None:
    """torchrun would start one process, and leave the pod's other GPUs idle."""
    if pod.pool.node.is_gpu and pod.size.accelerators > 1:
        _add(pod, [{"name": "PET_NPROC_PER_NODE", "value": str(pod.size.accelerators)}])


def introduce(pod: PodPlan, count: int, subdomain: str) -> None:
    """Tells each pod of one Indexed Job its rank, their number and the first one's name."""
    # Kubernetes fills this in, since only it knows what a CronJob calls each of its Jobs.
    leader = f"$(GKE_ML_JOB)-0.{subdomain}"
    usual = {"MASTER_ADDR": leader, "MASTER_PORT": str(TORCH_PORT), "NNODES": str(count)}
    # torchrun reads each option from PET_ and its name, and a flag wins.
    values = usual | {f"PET_{name}": value for name, value in usual.items()}
    values["PET_RDZV_CONF"] = f"timeout={_RENDEZVOUS_SECONDS}"
    if not pod.pool.node.is_tpu:  # there JAX reads what GKE sets
        values["JAX_COORDINATOR_ADDRESS"] = f"{leader}:{JAX_PORT}"
    fields = {"GKE_ML_JOB": _JOB, "NODE_RANK": _INDEX, "PET_NODE_RANK": _INDEX}
    variables = [containers.pod_field(name, path) for name, path in fields.items()]
    variables += [{"name": name, "value": value} for name, value in values.items()]
    _add(pod, variables)


def _add(pod: PodPlan, variables: list[EnvVar]) -> None:
    """Leaves out those that the member set."""
    main = pod.template["spec"]["containers"][0]
    own = {variable["name"] for variable in main["env"]}
    main["env"] = [*main["env"], *(each for each in variables if each["name"] not in own)]


def warn_about_mixed_gpus(job: JobRequest) -> None:
    if job.pool.mixes_accelerators:
        job.findings.warn(
            f"pool {job.pool.name} falls back to another GPU, and GKE chooses each node alone, so "
            "this job's pods may get different GPUs and run at the pace of the slowest. Use a pool "
            "with one kind of GPU."
        )


def keep_in_one_zone(job: JobRequest, pod: PodPlan) -> None:
    """Traffic between zones is slower, and is billed."""
    pool, stack, template = job.pool, job.plan.stack, pod.template
    # Queued provisioning brings all of a job's nodes in one zone.
    if len(pool.zones) == 1 or job.is_slice or pool.settings.capacity == "queued":
        return
    if stack.autopilot and SAFE_TO_EVICT in template["metadata"]["annotations"]:
        # Autopilot refuses a pod that has both this and an affinity to other pods.
        if not job.is_job_set:
            job.findings.warn(
                f"Autopilot may spread this job's pods over zones. {job.add_training}, or give "
                "the pool one zone."
            )
            return
        del template["metadata"]["annotations"][SAFE_TO_EVICT]
    term: PodAffinityTerm = {
        "labelSelector": {"matchLabels": selector_of("job", job.settings.name)},
        "topologyKey": ZONE_LABEL,
    }
    affinity: PodAffinity
    if _one_zone_has_room(job, pod):
        affinity = {"requiredDuringSchedulingIgnoredDuringExecution": [term]}
    else:
        affinity = {
            "preferredDuringSchedulingIgnoredDuringExecution": [
                {"weight": 100, "podAffinityTerm": term}
            ]
        }
    template["spec"].setdefault("affinity", {})["podAffinity"] = affinity


def _one_zone_has_room(job: JobRequest, pod: PodPlan) -> bool:
    """Where that is not sure, insisting on one zone could keep a pod waiting for ever."""
    pool, stack = job.pool, job.plan.stack
    if stack.autopilot:
        return True
    if not stack.makes_node_pools or pool.name == names.SYSTEM_POOL:
        return False
    most = most_nodes_in_one_zone(stack, pool)
    if (needed := ceil_div(job.settings.replicas, pod.size.per_node)) > most:
        cause, fix = "minNodes", "Give the pool one zone"
        if len({step.zones for step in pool.steps}) > 1:
            cause, fix = "fallback steps", "Give the pool and its steps the same zones"
        job.findings.warn(
            f"this job needs {needed} nodes, and the {cause} of pool {pool.name} allow only {most} "
            f"in one zone, so its pods may spread over zones. {fix}."
        )
    return needed <= most
