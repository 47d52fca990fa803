"""Plans the ways in from the internet, each behind IAP."""

from collections.abc import Iterable
from dataclasses import dataclass

from gke_ml.plan import names
from gke_ml.plan.findings import Findings
from gke_ml.plan.scope import TeamContext

GENERATED = "auto"
_CERTIFICATE_NAME_LIMIT = 63
_UNIQUE_PART = len("-123456")


@dataclass(frozen=True)
class EntryPlan:
    name: str
    """Of its Kubernetes objects."""
    namespace: str
    cloud_name: str
    selector: dict[str, str]
    port: int
    health_path: str
    domain: str | None
    """None for a generated name."""
    members: tuple[str, ...]


def plan_entry(
    scope: TeamContext,
    findings: Findings,
    *,
    name: str,
    selector: dict[str, str],
    port: int,
    health_path: str,
    domain: str,
    guests: Iterable[str] = (),
    namespace: str | None = None,
) -> EntryPlan:
    members = tuple(sorted({*scope.settings.members, *guests}))
    if not members:
        findings.warn("nobody can log in, since the team has no members. Add some.")
    if domain != GENERATED:
        findings.claim("domain", domain, fix="Set another domain.")
    namespace, address = scope.claim_service(name, namespace, findings)
    return EntryPlan(
        name=name,
        namespace=namespace,
        cloud_name=findings.claim("address", address),
        selector=selector,
        port=port,
        health_path=health_path,
        domain=None if domain == GENERATED else domain,
        members=members,
    )


def public_name(entry: EntryPlan | None) -> str | None:
    return (entry.domain or "generated name") if entry else None


def generated_domain(cloud_name: str, project: str, unique: str) -> str:
    """A Cloud Endpoints name. A deleted one is barred for 30 days, so `unique` must not recur."""
    suffix = f".endpoints.{project}.cloud.goog"
    start = cloud_name[: _CERTIFICATE_NAME_LIMIT - len(suffix) - _UNIQUE_PART].rstrip("-")
    return f"{start}-{names.digest(unique)}{suffix}"
