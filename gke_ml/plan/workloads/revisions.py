"""What services have in common on both platforms."""

import re
from dataclasses import dataclass

from gke_ml.plan.findings import Findings
from gke_ml.plan.manifests.core import Probe
from gke_ml.plan.pods.template import check_secrets, team_environment
from gke_ml.plan.pods.warnings import check_variables
from gke_ml.plan.scope import TeamContext
from gke_ml.spec.workloads import Revision, SecretRef, Service

GPU_STARTUP_SECONDS = 1800
# Patient, since a restart may mean loading a model again.
LIVENESS: Probe = {"periodSeconds": 30, "timeoutSeconds": 10, "failureThreshold": 6}

_SET_BY_THE_PLATFORM = ("PORT", "K_SERVICE", "K_CONFIGURATION", "K_REVISION")


@dataclass(frozen=True)
class Version:
    """What one revision runs, with all that it takes from its service."""

    name: str | None
    image: str
    command: list[str]
    env: dict[str, str | SecretRef]


def ordered_revisions(settings: Service) -> list[tuple[str, Revision]]:
    """Oldest first, by name with numbers as numbers: Pulumi does not keep a mapping's order."""

    def natural(item: tuple[str, Revision]) -> tuple[str, str]:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(12), item[0]), item[0]

    return sorted(settings.revisions.items(), key=natural)


def versions(settings: Service) -> list[Version]:
    """Oldest first. A service with `image` has one."""
    if settings.image:
        return [Version(None, settings.image, settings.command, settings.env)]
    return [
        Version(
            name,
            revision.image,
            settings.command if revision.command is None else revision.command,
            settings.env | revision.env,
        )
        for name, revision in ordered_revisions(settings)
    ]


def check_environment(scope: TeamContext, settings: Service, findings: Findings) -> None:
    sections = [(findings, settings.env, settings.command)] + [
        (findings.at("revisions", name), revision.env, revision.command or [])
        for name, revision in settings.revisions.items()
    ]
    also_set = {**dict.fromkeys(_SET_BY_THE_PLATFORM, ""), **team_environment(scope)} | {
        variable: value for _, env, _ in sections for variable, value in env.items()
    }
    for at, env, command in sections:
        check_secrets(scope, env, at)
        check_variables(scope, env, at, command=command, also_set=also_set, is_server=True)
        for variable in env.keys() & set(_SET_BY_THE_PLATFORM):
            at.at("env", variable).error("Knative or Cloud Run sets this variable. Remove it.")
