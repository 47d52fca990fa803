"""Private DNS zones."""

# An evaluated annotation would import `gcp.dns` for stacks that have no zone.
from __future__ import annotations

from collections.abc import Iterable, Mapping

import pulumi
import pulumi_gcp as gcp

from gke_ml.plan.networking.google_apis import ZonePlan

from ..base import Component


class GoogleApiZones(Component):
    """Resolves Google's APIs to a few fixed addresses, for everything in one VPC."""

    records: list[pulumi.Resource]

    def __init__(
        self,
        name: str,
        zones: Iterable[ZonePlan],
        *,
        project: pulumi.Input[str],
        network_id: pulumi.Input[str],
        labels: Mapping[str, str],
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__("GoogleApiZones", name, opts)
        self.records = []
        for plan in zones:
            zone = private_zone(
                f"{name}.{plan.domain}",
                project=project,
                name=plan.name,
                dns_name=f"{plan.domain}.",
                network_id=network_id,
                labels=labels,
                opts=self.child(),
            )
            self.records += [
                gcp.dns.RecordSet(
                    f"{name}.{plan.domain}.{key}",
                    project=project,
                    managed_zone=zone.name,
                    name=host,
                    type="A",
                    ttl=300,
                    rrdatas=list(plan.addresses),
                    opts=self.child(),
                )
                for key, host in plan.records.items()
            ]
        self.register_outputs({})


def private_zone(
    logical_name: str,
    *,
    project: pulumi.Input[str],
    name: str,
    dns_name: pulumi.Input[str],
    network_id: pulumi.Input[str],
    labels: Mapping[str, str],
    opts: pulumi.ResourceOptions,
) -> gcp.dns.ManagedZone:
    vpc = pulumi.Output.concat("https://www.googleapis.com/compute/v1/", network_id)
    return gcp.dns.ManagedZone(
        logical_name,
        project=project,
        name=name,
        dns_name=dns_name,
        visibility="private",
        private_visibility_config=gcp.dns.ManagedZonePrivateVisibilityConfigArgs(
            networks=[gcp.dns.ManagedZonePrivateVisibilityConfigNetworkArgs(network_url=vpc)]
        ),
        labels=labels,
        opts=opts,
    )
