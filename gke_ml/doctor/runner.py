"""Runs all checks at once, until a deadline."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from gke_ml.doctor import checks
from gke_ml.doctor.api import ApiError
from gke_ml.doctor.checks import access, tools
from gke_ml.doctor.credentials import LoginError, is_in_sandbox, log_in
from gke_ml.doctor.findings import Check, Finding, Status, unknown, unreadable
from gke_ml.doctor.project import Project
from gke_ml.plan import Plan

NOT_UNDERSTOOD = "Google's answer was not understood"

_LATE = unknown("There was no answer in time.", "Run this again, with a larger --timeout-seconds.")
_THE_REST = "all other checks"


@dataclass
class Outcome:
    plan: Plan
    findings: list[tuple[str, Finding]] = field(default_factory=list)
    """Each with the name of its check."""
    seconds: float = 0

    @property
    def counts(self) -> dict[Status, int]:
        counted = Counter(finding.status for _, finding in self.findings)
        return {status: counted[status] for status in Status}

    @property
    def has_failed(self) -> bool:
        return self.counts[Status.FAILED] > 0


def examine(plan: Plan, timeout_seconds: float, api_address: str | None = None) -> Outcome:
    start = time.monotonic()
    findings = asyncio.run(_examine(plan, timeout_seconds, api_address))
    return Outcome(plan, findings, time.monotonic() - start)


async def _examine(
    plan: Plan, timeout_seconds: float, api_address: str | None
) -> list[tuple[str, Finding]]:
    deadline = asyncio.get_running_loop().time() + timeout_seconds
    local, in_cloud = await asyncio.gather(
        _run_all(tools.plan_checks(plan), plan, deadline),
        _examine_project(plan, deadline, api_address),
    )
    return local + in_cloud


async def _examine_project(
    plan: Plan, deadline: float, api_address: str | None
) -> list[tuple[str, Finding]]:
    if is_in_sandbox():
        message = "The sandbox has no Google Cloud project, and does not use your credentials."
        return [(_THE_REST, unknown(message, "Run `gke-ml doctor` outside the sandbox."))]
    skipped = unknown("These checks need to read the project.", "Fix that, and run this again.")
    try:
        async with asyncio.timeout_at(deadline):
            api = await log_in(api_address)
    except (LoginError, TimeoutError) as error:
        finding = error.finding if isinstance(error, LoginError) else _LATE
        return [("credentials", finding), (_THE_REST, skipped)]
    try:
        project = Project(plan, api)
        first = await _run_all([access.project_check(project)], plan, deadline)
        if any(finding.status is Status.FAILED for _, finding in first):
            return [*first, (_THE_REST, skipped)]
        return first + await _run_all(checks.plan_checks(project), plan, deadline)
    finally:
        await api.close()


async def _run_all(
    every: Iterable[Check], plan: Plan, deadline: float
) -> list[tuple[str, Finding]]:
    results = await asyncio.gather(*(_run(check, plan, deadline) for check in every))
    return [named for result in results for named in result]


async def _run(check: Check, plan: Plan, deadline: float) -> list[tuple[str, Finding]]:
    """What a check found before it was stopped still counts."""
    findings: list[Finding] = []
    try:
        async with asyncio.timeout_at(deadline):
            async for finding in check.run():
                findings.append(finding)
    except TimeoutError:
        findings.append(_LATE)
    except ApiError as error:
        findings.append(unreadable(error, plan.stack.project))
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        # An answer of a new shape must neither pass nor block a deployment.
        message = f"{NOT_UNDERSTOOD} ({type(error).__name__})."
        findings.append(unknown(message, "Report this to gke-ml's maintainers."))
    return [(check.name, finding) for finding in findings]
