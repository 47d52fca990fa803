"""The rules as a pulumi-policy `PolicyPack`. Packs written by `gke-ml policies` call `serve`."""

import threading
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, NoReturn

from pulumi_policy import (
    EnforcementLevel,
    Policy,
    PolicyPack,
    PolicyResource,
    ReportViolation,
    ResourceValidationArgs,
    ResourceValidationPolicy,
    StackValidationArgs,
    StackValidationPolicy,
)

from .config import Config, config_going_to
from .config_file import read_settings
from .findings import Finding, Skipped, Violation
from .judge import Judge, is_read
from .model import Level, Resource, kind_of
from .rules import RULES
from .settings import SECTION, Settings

NAME = "gke-ml"
_STACK = "pulumi:pulumi:Stack"

Args = ResourceValidationArgs | StackValidationArgs


class Policies(list[Policy]):
    """One policy per rule. Iterating skips those with nothing to report on the current request.

    The SDK decodes a resource, or the whole stack, again for each policy that it calls, which
    costs far more than the rules do. So the first policy called runs every rule. This only saves
    time: each policy gives the same result when all are called.
    """

    def __init__(self) -> None:
        # A config file's sections are named after policies, so the shared settings need one.
        about_settings = "The pack's settings are valid, and no exemption has expired."
        self.append(_Policy(SECTION, about_settings, "mandatory", self))
        self.extend(_Policy(rule.id, rule.summary, rule.level, self) for rule in RULES.values())
        self._judge: Judge | None = None
        # The SDK serves each request in one of several threads.
        self._lock = threading.Lock()
        self._request = threading.local()

    def __iter__(self) -> Iterator[Policy]:
        request = self._request
        request.reporting = None
        for policy in super().__iter__():
            if request.reporting is None or policy.name in request.reporting:
                yield policy

    def configure(self, config: Config) -> None:
        self._judge = Judge(read_settings(config, RULES, datetime.now(UTC).date()))

    def findings(self, policy: str, args: Args) -> list[Finding]:
        if self._judge is None:
            raise RuntimeError("The pack was given no config. Install the pulumi-policy it pins.")
        with self._lock:
            if isinstance(args, StackValidationArgs):
                found = _judge_stack(self._judge, args.resources)
            else:
                found = self._judge.resource(_resource(args, self._judge.settings))
        self._request.reporting = {finding.rule.id for finding in found}
        return [finding for finding in found if finding.rule.id == policy]


class _Policy(ResourceValidationPolicy, StackValidationPolicy):
    """Of both kinds: stack rules need each resource's inputs, and resource rules need origins."""

    def __init__(self, name: str, description: str, level: Level, policies: Policies) -> None:
        # Not as an argument, which the first base class would pass on as the second's `validate`.
        super().__init__(name, description)
        self.enforcement_level = EnforcementLevel(level)
        self._policies = policies

    def validate(self, args: Args, report_violation: ReportViolation) -> None:
        findings = self._policies.findings(self.name, args)
        for finding in findings:
            if isinstance(finding, Violation):
                report_violation(finding.message, finding.resource.urn)
        if skipped := [finding for finding in findings if isinstance(finding, Skipped)]:
            _advise(skipped)


def _advise(skipped: list[Skipped]) -> NoReturn:
    """Raising the SDK's own error is the only way for a mandatory policy to give an advisory."""
    values = ", ".join(f"{each.unknown.path} in {each.resource.name}" for each in skipped)
    error: Any = skipped[0].unknown.sdk_error
    error.message = (
        f"the value of {values} can't be known during preview. "
        "`up` checks it before it makes the resource."
    )
    raise error


def _resource(item: ResourceValidationArgs | PolicyResource, settings: Settings) -> Resource:
    return Resource(item.urn, item.props, settings, item.opts.protect)


def _judge_stack(judge: Judge, resources: list[PolicyResource]) -> list[Finding]:
    if not resources:
        return []
    sources = {}
    for item in resources:
        if is_read(kind_of(item.resource_type)):
            if item.urn not in judge.seen:
                judge.seen[item.urn] = _resource(item, judge.settings)
            origins = item.property_dependencies.items()
            sources[item.urn] = {key: [source.urn for source in found] for key, found in origins}
    root = next((item for item in resources if item.resource_type == _STACK), resources[0])
    return judge.stack(_resource(root, judge.settings), sources)


def serve() -> None:
    """Answer the engine until it ends the process."""
    policies = Policies()
    with config_going_to(policies.configure):
        PolicyPack(NAME, policies)
