"""Checks a Ray service's applications, and writes Ray Serve's config for them."""

import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from gke_ml.plan.findings import Findings
from gke_ml.plan.plain_secrets import looks_secret
from gke_ml.plan.workloads.ray import GroupPlan
from gke_ml.spec.problems import did_you_mean, printable
from gke_ml.spec.ray_serve import Application
from gke_ml.spec.workloads import DEFAULT_RAY_VERSION, RayService

# Those of the default version. Ray Serve ignores any other without a word.
_DEPLOYMENT_OPTIONS = (
    *("name", "num_replicas", "max_ongoing_requests", "max_queued_requests", "user_config"),
    *("backpressure_config", "autoscaling_config", "ray_actor_options", "logging_config"),
    *("graceful_shutdown_wait_loop_s", "graceful_shutdown_timeout_s", "max_replicas_per_node"),
    *("health_check_period_s", "health_check_timeout_s", "request_router_config"),
    *("placement_group_bundles", "placement_group_strategy", "gang_scheduling_config"),
    *("placement_group_bundle_label_selector", "deployment_actors", "rolling_update_percentage"),
)
_ACTOR_OPTIONS = (
    *("runtime_env", "num_cpus", "num_gpus", "memory", "resources", "accelerator_type"),
    *("label_selector", "fallback_strategy"),
)
_ARCHIVE = re.compile(r"(https?|s3|gs|azure|abfss|file)://.+\.(zip|whl|tgz|tar\.\w+)(\?.*)?")
_BRINGS_CODE = {"working_dir", "py_modules", "pip", "uv", "conda"}


class _Dumper(yaml.SafeDumper):
    """Quotes all text. KubeRay's YAML would take an unquoted `y` or `1e3` for something else."""


_Dumper.add_representer(
    str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, style='"')
)


def serve_config(applications: Sequence[Application]) -> str:
    listed = [
        {
            **each.model_dump(mode="json", exclude_defaults=True),
            "name": each.name,
            "route_prefix": each.route_prefix or None,
        }
        for each in applications
    ]
    return yaml.dump({"applications": listed}, Dumper=_Dumper, width=sys.maxsize)


def check_applications(
    settings: RayService, groups: Sequence[GroupPlan], findings: Findings
) -> None:
    for index, application in enumerate(settings.applications):
        at = findings.at("applications", index)
        _check_runtime_env(application.runtime_env, at.at("runtime_env"))
        if not _may_have_code(settings, application):
            at.at("import_path").warn(
                "Ray's own image does not hold this module, so the application cannot start. Set "
                "image, or copy the code to the team's bucket and set env.PYTHONPATH to its folder "
                "under /data."
            )
        for place, deployment in enumerate(application.deployments):
            _check_deployment(deployment, groups, at.at("deployments", place))


def _may_have_code(settings: RayService, application: Application) -> bool:
    images = [workers.image or settings.image for workers in settings.workers.values()]
    variables = [settings.env, *(workers.env for workers in settings.workers.values())]
    variables.append(_mapping(application.runtime_env.get("env_vars")))
    return (
        application.import_path.startswith("ray.")
        or any(image and "rayproject/" not in image for image in (settings.image, *images))
        or any("PYTHONPATH" in each for each in variables)
        or bool(_BRINGS_CODE & application.runtime_env.keys())
    )


def _check_runtime_env(environment: Mapping[str, Any], findings: Findings) -> None:
    for key in ("working_dir", "py_modules"):
        value = environment.get(key, [])
        for source in value if isinstance(value, list) else [value]:
            if not _ARCHIVE.fullmatch(str(source)):
                findings.at(key).error(
                    f"'{printable(str(source))}' is not the URI of an archive, as Ray Serve needs. "
                    "Write file:///data/NAME.zip for one in the team's bucket, or set "
                    "env.PYTHONPATH to a folder under /data."
                )
    for variable, value in _mapping(environment.get("env_vars")).items():
        if looks_secret(variable, value):
            findings.at("env_vars", variable).warn(
                "this looks like a credential, which plain text leaves in git, Pulumi's state and "
                "Ray's dashboard. Move it to the Ray service's env, as {secret: NAME}."
            )


def _check_deployment(
    deployment: Mapping[str, Any], groups: Sequence[GroupPlan], findings: Findings
) -> None:
    actor = _mapping(deployment.get("ray_actor_options"))
    _check_options(deployment, _DEPLOYMENT_OPTIONS, findings)
    _check_options(actor, _ACTOR_OPTIONS, findings.at("ray_actor_options"))
    _check_replicas(deployment, findings.at("num_replicas"))
    gpus = actor.get("num_gpus")
    if not isinstance(gpus, int | float) or gpus <= 0:
        return
    sizes = [(g.pod.size.accelerators, g.max_replicas) for g in groups if g.pod.pool.node.is_gpu]
    replicas = deployment.get("num_replicas")
    if gpus > (largest := max((each for each, _ in sizes), default=0)):
        findings.at("ray_actor_options", "num_gpus").error(
            f"no replica could start, since no worker has that many GPUs: the most is {largest}. "
            "Lower it, or add a group under workers whose pods have enough."
        )
    elif isinstance(replicas, int) and replicas * gpus > (most := sum(a * b for a, b in sizes)):
        findings.at("num_replicas").error(
            f"the replicas need {replicas * gpus:g} GPUs and the workers can have {most}, so the "
            "application would never be ready. Lower it, or raise a group's maxReplicas."
        )


def _check_replicas(deployment: Mapping[str, Any], findings: Findings) -> None:
    """Ray Serve would refuse the whole config, with every other application in it."""
    replicas = deployment.get("num_replicas")
    if replicas in (None, "auto"):
        return
    if not isinstance(replicas, int):
        findings.error("Ray Serve takes only a whole number or auto. Write one, without quotes.")
    elif deployment.get("autoscaling_config") is not None:
        findings.error(
            "Ray Serve refuses a number here beside autoscaling_config. Write auto, or remove "
            "autoscaling_config."
        )


def _check_options(options: Mapping[str, Any], known: Sequence[str], findings: Findings) -> None:
    for key in options:
        if key not in known:
            findings.at(key).warn(
                f"Ray {DEFAULT_RAY_VERSION} has no such option, and would ignore it."
                f"{did_you_mean(key, known)} Correct it, or remove it."
            )


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
