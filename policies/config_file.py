"""Reads the pack's config file, and checks it against the rules."""

from collections.abc import Collection, Iterator, Mapping
from datetime import date
from difflib import get_close_matches
from typing import Any

from .settings import SECTION, Settings, SettingsError


def read_settings(
    config: Mapping[str, Mapping[str, Any]], rules: Collection[str], today: date
) -> Settings:
    """`config` holds each section's keys, apart from `enforcementLevel`."""
    problems = list(_section_problems(config, rules))
    try:
        settings = _settings(config.get(SECTION, {}))
    except SettingsError as error:
        problems += error.problems
    else:
        problems += _exemption_problems(settings, rules, today)
    if problems:
        raise SettingsError(problems)
    return settings


def _settings(section: Mapping[str, Any]) -> Settings:
    if not section:
        return Settings()
    # Pulumi waits for the pack to start, and pydantic takes longer to load than all the rules.
    from .settings_schema import parse_settings

    return parse_settings(section)


def _section_problems(
    config: Mapping[str, Mapping[str, Any]], rules: Collection[str]
) -> Iterator[str]:
    for name, keys in sorted(config.items()):
        if name not in (SECTION, "all") and name not in rules:
            yield f"{name}: is not a rule of this pack. {_nearest(name, [SECTION, *rules])}"
        elif name != SECTION and keys:
            yield f"{name}: takes only enforcementLevel. Move its other keys to {SECTION}."


def _exemption_problems(settings: Settings, rules: Collection[str], today: date) -> Iterator[str]:
    for index, exemption in enumerate(settings.exemptions):
        path = f"{SECTION}.exemptions.{index}"
        if exemption.rule not in rules:
            yield (
                f"{path}.rule: {exemption.rule} is not a rule of this pack. "
                f"{_nearest(exemption.rule, rules)}"
            )
        if "*" in exemption.resource:
            yield f"{path}.resource: takes no wildcard. Write one exemption for each resource."
        if exemption.expires and exemption.expires < today:
            yield (
                f"{path}: the exemption of {exemption.resource} from {exemption.rule} expired on "
                f"{exemption.expires}. Fix the resource and remove it, or set a later date."
            )


def _nearest(name: str, known: Collection[str]) -> str:
    close = get_close_matches(name, known, n=1)
    return f"Did you mean {close[0]}?" if close else "Use an id as a violation shows it."
