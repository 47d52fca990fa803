"""Builds a job's pod, and the Jobs and CronJobs that run it."""

from gke_ml.plan import names
from gke_ml.plan.findings import RefusedError
from gke_ml.plan.hardware.resources import GIB, Resources
from gke_ml.plan.jobs import nccl, peers
from gke_ml.plan.jobs.request import KEEP_JOB_SECONDS, JobRequest
from gke_ml.plan.manifests.core import CronJob, Job, JobSpec, Metadata, PodFailurePolicy
from gke_ml.plan.pods.template import PodPlan, PodRequest, plan_pod

_ON_SYSTEM_POOL = Resources(1000, 4 * GIB)


def plan_job_pod(job: JobRequest) -> PodPlan:
    settings = job.settings
    if not settings.image:
        raise RefusedError("a Job needs an image. Add --image, or --ray for Ray's own.")
    request = PodRequest(
        workload="job",
        name=settings.name,
        settings=settings,
        image=settings.image,
        default_size=_ON_SYSTEM_POOL if job.pool.is_system else None,
        command=settings.command,
        env=settings.env,
        security=settings.security,
        container={"workingDir": settings.folder} if settings.folder else {},
        runs_once=True,
    )
    pod = plan_pod(job.team.scope, job.pool, request, job.findings)
    job.check_replicas(pod)
    peers.use_every_gpu(pod)
    if job.has_peers:
        peers.keep_in_one_zone(job, pod)
        peers.warn_about_mixed_gpus(job)
        nccl.supply_plugin(job, pod)
    return pod


def plain_job(job: JobRequest, pod: PodPlan) -> Job:
    count = job.settings.replicas
    if job.has_peers:
        pod.template["metadata"]["labels"] |= names.PEERS_SELECTOR
        pod.template["spec"]["subdomain"] = names.PEERS_SERVICE
        peers.introduce(pod, count, names.PEERS_SERVICE)
        _warn_about_spot(job)
    # Kubernetes gives a pod this condition when it is preempted or drained, or loses its node.
    policy: PodFailurePolicy = {
        "rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]
    }
    spec: JobSpec = {
        "ttlSecondsAfterFinished": KEEP_JOB_SECONDS,
        "completionMode": "Indexed",
        "completions": count,
        "parallelism": count,
        "backoffLimit": job.settings.retries,
        "podFailurePolicy": policy,
        "template": pod.template,
    }
    if job.settings.timeout_seconds:
        spec["activeDeadlineSeconds"] = job.settings.timeout_seconds
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": job.metadata({}), "spec": spec}


def _warn_about_spot(job: JobRequest) -> None:
    if "spot" in job.pool.capacities:
        fix = "A schedule cannot start a JobSet" if job.settings.schedule else job.add_training
        job.findings.warn(
            "pods that work together will not survive a Spot preemption in a plain Job: the others "
            f"crash with the lost one, and each crash uses a retry. {fix}. Otherwise raise "
            "--retries, or add --independent if the pods do not work together."
        )


def cron_job(each: Job, schedule: str) -> CronJob:
    own = each["metadata"]
    template: Metadata = {"labels": own["labels"]}
    if "annotations" in own:
        template["annotations"] = own["annotations"]
    return {
        "apiVersion": "batch/v1",
        "kind": "CronJob",
        "metadata": {"name": own["name"], "namespace": own["namespace"], "labels": own["labels"]},
        "spec": {
            "schedule": schedule,
            "timeZone": "Etc/UTC",
            # Runs that outlast the interval would otherwise pile up, each on its own nodes.
            "concurrencyPolicy": "Forbid",
            "jobTemplate": {"metadata": template, "spec": each["spec"]},
        },
    }
