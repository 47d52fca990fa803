"""The pack's settings, and their defaults."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date

SECTION = "settings"
PRODUCTION = ("prod", "production")


class SettingsError(Exception):
    def __init__(self, problems: Iterable[str]) -> None:
        self.problems = list(problems)
        super().__init__("\n".join(["the config file has errors:", *self.problems]))


@dataclass(frozen=True)
class Exemption:
    rule: str
    resource: str
    """A logical name or a URN."""
    reason: str
    expires: date | None = None
    """The last day on which it holds, in UTC."""
    type: str | None = None
    """Tells apart resources that share a logical name."""


@dataclass(frozen=True)
class Settings:
    production: bool | Sequence[str] = PRODUCTION
    max_accelerators: int = 4096
    max_accelerators_per_pool: int = 1024
    allowed_accelerators: Sequence[str] | None = None
    required_labels: Sequence[str] = ()
    exemptions: Sequence[Exemption] = ()

    def is_production(self, stack: str) -> bool:
        return self.production if isinstance(self.production, bool) else stack in self.production
