"""List prices, in US dollars."""

from functools import cache

from gke_ml.catalog.hardware import Accelerator, Machine
from gke_ml.catalog.tables import read_rows

PRICES_DATE = "July to October 2026"


@cache
def _prices() -> dict[tuple[str, str], tuple[str, str]]:
    # Every preview reads these thousands of rows, and `read_table` takes four times as long.
    _, *rows = read_rows("prices")
    return {(region, item): (on_demand, spot) for region, item, on_demand, spot in rows}


def regions() -> set[str]:
    return {region for region, _ in _prices()}


def is_listed(item: str, region: str) -> bool:
    return (region, item) in _prices()


def _hourly(item: str, region: str, spot: bool) -> float | None:
    on_demand_cell, spot_cell = _prices().get((region, item), ("", ""))
    cell = spot_cell if spot else on_demand_cell
    return float(cell) if cell else None


def node_price(
    machine: Machine, accelerator: Accelerator | None, count: int, region: str, *, spot: bool
) -> float | None:
    """What one node with `count` accelerators costs per hour, or None if that is unknown."""
    if accelerator is None or (accelerator.kind == "gpu" and machine.accelerator):
        return _hourly(machine.name, region, spot)
    each = _hourly(accelerator.label, region, spot)
    # A TPU chip's price includes its host.
    host = 0.0 if accelerator.kind == "tpu" else _hourly(machine.name, region, spot)
    return None if each is None or host is None else host + each * count
