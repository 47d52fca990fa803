"""Plans the jobs that members apply, from the same pods as everything else."""

from dataclasses import dataclass
from typing import Unpack

from gke_ml.plan.findings import Findings, RefusedError
from gke_ml.plan.hardware.pools import find_pool
from gke_ml.plan.images import pull_problem
from gke_ml.plan.jobs.batch import cron_job, plain_job, plan_job_pod
from gke_ml.plan.jobs.job_sets import job_set
from gke_ml.plan.jobs.ray_jobs import ray_job
from gke_ml.plan.jobs.request import (
    KEEP_JOB_SECONDS,
    LONGEST_NODE_SECONDS,
    JobRequest,
    job_metadata,
)
from gke_ml.plan.jobs.settings import AS_ROOT, JobName, JobSettings
from gke_ml.plan.manifests.core import CronJob, Job, JobOptions, PodTemplate
from gke_ml.plan.manifests.jobset import JobSet
from gke_ml.plan.manifests.ray import RayJob
from gke_ml.plan.networking.downloads import pip_problem
from gke_ml.plan.plain_secrets import looks_secret
from gke_ml.plan.platform import Plan
from gke_ml.plan.pods.template import PodPlan
from gke_ml.plan.pods.warnings import check_variables
from gke_ml.plan.teams import TeamPlan, foreign_image_problem
from gke_ml.spec import Problem, StackFileError
from gke_ml.spec.problems import did_you_mean, listing, printable
from gke_ml.spec.workloads import SecretRef

__all__ = [
    "AS_ROOT",
    "JobManifest",
    "JobName",
    "JobSettings",
    "Submission",
    "batch_job",
    "find_team",
    "plan_job",
    "plan_submission",
]

JobManifest = Job | JobSet | RayJob | CronJob


@dataclass(frozen=True)
class Submission:
    manifest: JobManifest
    pods: list[PodTemplate]
    """The templates inside `manifest`, for a caller that adds to them; a Ray head's is first."""
    warnings: list[Problem]


def find_team(plan: Plan, name: str) -> TeamPlan:
    if name not in plan.teams:
        hint = did_you_mean(name, plan.teams)
        fix = f"Use {listing(plan.teams)}." if plan.teams else "Add it under teams."
        message = f"there is no team {printable(name)}.{hint} {fix}"
        raise StackFileError([Problem((), message)])
    return plan.teams[name]


def plan_job(plan: Plan, team: TeamPlan, settings: JobSettings) -> JobManifest:
    return plan_submission(plan, team, settings).manifest


def plan_submission(plan: Plan, team: TeamPlan, settings: JobSettings) -> Submission:
    findings = Findings()
    with findings.entry():
        pool = find_pool(plan.pools, settings.pool, findings)
        job = JobRequest(plan, team, pool, settings, findings)
        _check_job(job)
        manifest, pods = _with_ray(job) if settings.ray else _without_ray(job)
        if not findings.errors:
            return Submission(manifest, pods, list(dict.fromkeys(findings.warnings)))
    raise StackFileError(findings.errors)


def batch_job(team: TeamPlan, name: str, pod: PodPlan, **fields: Unpack[JobOptions]) -> Job:
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": job_metadata(team, name),
        "spec": {"ttlSecondsAfterFinished": KEEP_JOB_SECONDS, **fields, "template": pod.template},
    }


def _check_job(job: JobRequest) -> None:
    plan, team, pool, settings = job.plan, job.team, job.pool, job.settings
    owners = plan.repository_owners
    if settings.image and (problem := foreign_image_problem(settings.image, team.scope, owners)):
        raise RefusedError(problem)
    if settings.image and (problem := pull_problem(settings.image, plan.stack, owners)):
        job.findings.warn(problem)
    check_variables(team.scope, settings.env, job.findings, command=settings.command)
    if team.egress and (problem := pip_problem(team.egress.listed, settings.pip, settings.env)):
        job.findings.warn(problem)
    for variable, value in settings.env.items():
        if isinstance(value, str) and looks_secret(variable, value):
            job.findings.warn(
                f"{variable} looks like a credential, which the job's manifest holds as plain "
                f"text. Use --secret {variable}=NAME."
            )
        if isinstance(value, SecretRef) and value.secret not in team.secrets:
            raise RefusedError(
                f"team {team.name} does not have the secret {value.secret}. List it in "
                f"teams.{team.name}.secrets and run `pulumi up`."
            )
    flex = [step.settings for step in pool.steps if step.is_flex_start]
    lifetime = min((each.max_run_seconds or LONGEST_NODE_SECONDS for each in flex), default=None)
    if lifetime and (settings.timeout_seconds or 0) > lifetime:
        raise RefusedError(
            f"nodes of pool {pool.name} are deleted after {lifetime} s. Lower --timeout-seconds."
        )
    if not plan.stack.has_queues and (settings.priority or pool.settings.capacity == "queued"):
        raise RefusedError(
            "priorities and queued pools need Kueue. Give a team a guarantee, which installs it."
        )


def _with_ray(job: JobRequest) -> tuple[JobManifest, list[PodTemplate]]:
    manifest = ray_job(job)
    cluster = manifest["spec"]["rayClusterSpec"]
    workers = [group["template"] for group in cluster["workerGroupSpecs"]]
    return manifest, [cluster["headGroupSpec"]["template"], *workers]


def _without_ray(job: JobRequest) -> tuple[JobManifest, list[PodTemplate]]:
    _check_without_ray(job)
    pod, schedule = plan_job_pod(job), job.settings.schedule
    if job.is_job_set:
        return job_set(job, pod), [pod.template]
    manifest = plain_job(job, pod)
    return cron_job(manifest, schedule) if schedule else manifest, [pod.template]


def _check_without_ray(job: JobRequest) -> None:
    settings = job.settings
    for_ray = {
        "--head-cpu": settings.head_cpu,
        "--head-memory": settings.head_memory,
        "--pip": settings.pip,
        "--start-timeout-seconds": settings.start_timeout_seconds,
        "an archive as --working-dir": settings.archive,
    }
    if given := [flag for flag, value in for_ray.items() if value]:
        raise RefusedError(f"only a RayJob takes {listing(given)}. Drop that, or add --ray.")
    if job.is_slice and settings.independent:
        raise RefusedError("the hosts of a TPU slice work together. Drop --independent.")
    if job.is_slice and not job.is_job_set:
        fix = "Drop --schedule" if settings.schedule else f"{job.add_training}, or add --ray"
        raise RefusedError(
            f"a plain Job cannot use part of a {job.pool.node.topology} slice, and all of it "
            f"takes a JobSet. {fix}."
        )
