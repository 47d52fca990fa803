"""Checks the time that a stack leaves for GKE's upgrades, and what those would interrupt."""

from collections.abc import Sequence
from datetime import datetime
from typing import get_args

from gke_ml.plan.findings import Findings
from gke_ml.plan.teams import TeamPlan
from gke_ml.spec import Stack
from gke_ml.spec.infrastructure import Maintenance, Weekday

# Times are minutes since 1970 in UTC, since a date near the year 9999 would overflow.
_Span = tuple[int, int]

_HOUR = 60
_DAY = 24 * _HOUR
_FIRST_WEEKDAY = get_args(Weekday).index("thu")
_NEEDED_HOURS = 48
_SHORTEST_COUNTED = 4 * _HOUR
_PERIOD_DAYS = 92
# Google's pages and error messages still give this one for the window itself.
_OLDER_PERIOD_DAYS = 32


def check_maintenance(stack: Stack, teams: Sequence[TeamPlan], findings: Findings) -> None:
    if stack.cluster.existing:
        return
    if "maintenance" not in stack.cluster.model_fields_set:
        _warn_about_long_runs(teams, findings)
        return
    settings = stack.cluster.maintenance
    freezes = {
        name: (_minutes(exclusion.start), _minutes(exclusion.end))
        for name, exclusion in sorted(settings.exclusions.items())
        if exclusion.scope == "all"
    }
    for name, freeze in freezes.items():
        hours = _fewest_hours(settings, list(freezes.values()), freeze, _PERIOD_DAYS)
        if hours < _NEEDED_HOURS:
            findings.at("exclusions", name).error(
                f"this exclusion leaves {hours:g} hours for maintenance in {_PERIOD_DAYS} days, "
                f"and GKE needs {_NEEDED_HOURS}. Shorten it, widen the window, or set scope: "
                "minor-and-nodes."
            )
    if (hours := _fewest_hours(settings, [], (0, 0), _OLDER_PERIOD_DAYS)) < _NEEDED_HOURS:
        findings.warn(
            f"the window is open for as few as {hours:g} hours in {_OLDER_PERIOD_DAYS} days, and "
            f"GKE may refuse fewer than {_NEEDED_HOURS}. Add days, or raise durationHours."
        )


def _minutes(moment: datetime) -> int:
    return int(moment.timestamp()) // 60


def _fewest_hours(settings: Maintenance, freezes: list[_Span], near: _Span, days: int) -> float:
    """Of all periods of `days` that reach `near`."""
    period = days * _DAY
    first, last = near[0] - period, near[1] + 7 * _DAY
    spans = _windows(settings, first - _DAY, last + period + _DAY)
    for begin, end in freezes:
        spans = [part for a, b in spans for part in ((a, min(b, begin)), (max(a, end), b))]
    spans = [(a, b) for a, b in spans if b - a >= _SHORTEST_COUNTED]
    # No period has less than one that begins just as a window closes.
    starts = [near[0], *(b for _, b in spans if first <= b <= last)]
    fewest = min(sum(max(0, min(b, s + period) - max(a, s)) for a, b in spans) for s in starts)
    return round(fewest / _HOUR, 2)


def _windows(settings: Maintenance, first: int, last: int) -> list[_Span]:
    """In order, with those that touch joined."""
    hour, minute = settings.opens_at
    spans: list[_Span] = []
    for day in range(first // _DAY, last // _DAY + 1):
        if settings.days and get_args(Weekday)[(day + _FIRST_WEEKDAY) % 7] not in settings.days:
            continue
        begin = day * _DAY + hour * _HOUR + minute
        end = begin + settings.open_hours * _HOUR
        spans.append((spans.pop()[0] if spans and spans[-1][1] == begin else begin, end))
    return spans


def _warn_about_long_runs(teams: Sequence[TeamPlan], findings: Findings) -> None:
    """Workers that are kept on nodes that would otherwise last suggest a long run."""
    for team in teams:
        for ray in team.ray:
            pools = [group.pod.pool for group in ray.groups if group.min_replicas]
            if any(p.node.accelerator and "on-demand" in p.capacities for p in pools):
                findings.warn(
                    "with no maintenance window, GKE may upgrade nodes at any hour, which ends the "
                    f"jobs of Ray cluster {ray.name} in team {team.name}. Set a window or an "
                    "exclusion, or write maintenance: {} to accept that."
                )
                return
