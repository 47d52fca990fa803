"""Chooses and checks the zones of a pool."""

from gke_ml import catalog
from gke_ml.catalog import Offer
from gke_ml.plan.findings import Findings, RefusedError
from gke_ml.plan.hardware.nodes import Node, bought_as
from gke_ml.spec.pools import Pool
from gke_ml.spec.problems import did_you_mean, listing

_IN_MOST_ZONES = ("e2", "n1", "n2", "n2d")


def plan_zones(
    pool: Pool, node: Node, region: str, findings: Findings, *, standard: bool = True
) -> tuple[str, ...]:
    """The pool's zones; none means the cluster's."""
    if elsewhere := [zone for zone in pool.zones if catalog.region_of(zone) != region]:
        raise RefusedError(
            f"{listing(elsewhere, 'and')} is outside {region}. Use zones of that region, or change "
            "gcp:region."
        )
    if pool.reservation and len(pool.zones) != 1:
        raise RefusedError("a reservation is in one zone. Set zones to that zone.")
    needs_one_zone = node.hosts > 1 or pool.fast_network
    if needs_one_zone and len(pool.zones) > 1:
        what = "fastNetwork" if pool.fast_network else "a multi-host slice"
        raise RefusedError(f"{what} works within one zone. Name one, or make a pool for each.")
    if pool.machine and node.accelerator and not pool.zones:
        raise RefusedError(
            "with `machine` set, gke-ml cannot know where the machine type is sold. Set zones."
        )
    if pool.machine or not node.accelerator:
        _warn_about_cpu_machine(pool, node, region, findings, standard)
        return tuple(sorted(pool.zones))

    everywhere = catalog.offers(node.accelerator.label, node.machine.series)
    is_flex = bought_as(pool) == "flex-start"
    usable = [offer for offer in everywhere if offer.flex_start or not is_flex]
    here = [offer for offer in usable if offer.region == region]
    what = f"{node.accelerator.name} ({node.machine.name}){' as flex-start' if is_flex else ''}"
    zones = sorted(pool.zones) or catalog.default_zones(here)[: 1 if needs_one_zone else None]
    if not zones and region not in catalog.regions():
        raise RefusedError(
            f"gke-ml's catalog has no region {region}.{did_you_mean(region, catalog.regions())} "
            "Correct gcp:region, or if the region is new, name the pool's zone in zones."
        )
    if not zones:
        raise RefusedError(
            f"{what} is not sold in {region}. {_where(usable, region)} Change gcp:region or the "
            "hardware. If gke-ml's catalog is out of date, name the zone in zones."
        )
    for zone in zones:
        offer = next((offer for offer in everywhere if offer.zone == zone), None)
        if offer and offer not in usable:
            raise RefusedError(f"{what} is not sold in {zone}. {_where(usable, region)}")
        if not offer or offer.withdrawn:
            findings.warn(f"the catalog does not list {what} in {zone}. {_where(usable, region)}")
        elif offer.restriction:
            findings.warn(f"{zone} {offer.restriction}.")
    return tuple(zones)


def _warn_about_cpu_machine(
    pool: Pool, node: Node, region: str, findings: Findings, standard: bool
) -> None:
    if not pool.machine and not catalog.is_listed(node.machine.name, region):
        findings.warn(
            f"the catalog does not list {node.machine.name} in {region}. Set machineType to "
            "one that is sold there; most regions have n2-standard-4."
        )
    elif standard and not pool.zones and node.machine.family not in _IN_MOST_ZONES:
        findings.warn(f"not every zone has {node.machine.name}. Set zones to some that have it.")


def _where(offers: list[Offer], region: str) -> str:
    sold = [offer for offer in offers if not offer.withdrawn]
    places = [o.zone for o in sold if o.region == region] or dict.fromkeys(o.region for o in sold)
    return f"It is sold in {listing(places, 'and')}." if places else "No zone is known to sell it."
