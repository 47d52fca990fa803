import pytest

from gke_ml import catalog
from tests.support.stacks import planned, refusal, warnings_of

GKE = "cloud.google.com"
AUTOPILOT = {"mode": "autopilot"}
ZONE = {"zones": ["us-central1-a"]}
DESCRIBED = {"machineType": "a9-mega-4g", "machine": {"cpu": 96, "memory": "700Gi"}, **ZONE}


def bounded(pool):
    return {"pools": {"p": pool if "maxSlices" in pool else {"maxNodes": 2, **pool}}}


def pool_of(pool, **keys):
    return planned(**bounded(pool), **keys).pools["p"]


@pytest.mark.parametrize(
    ("pool", "machine", "count"),
    [
        ({"accelerator": "l4"}, "g2-standard-8", 1),
        ({"accelerator": "NVIDIA-L4", "gpusPerNode": 2}, "g2-standard-24", 2),
        ({"accelerator": "t4"}, "n1-standard-8", 1),
        ({"accelerator": "t4", "gpusPerNode": 4}, "n1-standard-32", 4),
        ({"accelerator": "t4", "machineType": "n1-highmem-64"}, "n1-highmem-64", 4),
        ({"accelerator": "H100"}, "a3-highgpu-8g", 8),
        ({"accelerator": "h100", "capacity": "spot"}, "a3-highgpu-1g", 1),
        ({"accelerator": "a100", "gpusPerNode": 16}, "a2-megagpu-16g", 16),
        ({"accelerator": "rtx-pro-6000"}, "g4-standard-48", 1),
        ({"machineType": "a2-ultragpu-2g"}, "a2-ultragpu-2g", 2),
        ({"accelerator": "v5e"}, "ct5lp-hightpu-1t", 1),
        ({"accelerator": "v6e", "topology": "2X4"}, "ct6e-standard-8t", 8),
        ({"machineType": "c4a-standard-8"}, "c4a-standard-8", 0),
        ({"accelerator": "nvidia-r100", "gpusPerNode": 4, **DESCRIBED}, "a9-mega-4g", 4),
    ],
)
def test_the_machine_is_derived(pool, machine, count):
    node = pool_of(pool).node
    assert (node.machine.name, node.count) == (machine, count)


@pytest.mark.parametrize(
    ("pool", "message"),
    [
        (
            {"accelerator": "h100", "gpusPerNode": 1},
            "pools.p: one H100 per node (a3-highgpu-1g) is sold only as spot or flex-start. "
            "Set capacity: spot, or gpusPerNode: 8.",
        ),
        ({"accelerator": "h200"}, "sold only as reservation, spot or flex-start"),
        ({"accelerator": "l4", "gpusPerNode": 3}, "Set gpusPerNode to 1, 2, 4 or 8."),
        ({"accelerator": "h10"}, "Did you mean h100?"),
        ({"accelerator": "nvidia-tesla-p100"}, "ended support"),
        ({"accelerator": "gb200"}, "not supported"),
        ({"accelerator": "l4", "machineType": "n2-standard-8"}, "or use g2-standard-4"),
        ({"accelerator": "v100", "machineType": "n1-standard-16", "gpusPerNode": 1}, "2, 4 or 8"),
        ({"machineType": "n2-standard-17"}, "machine: {cpu, memory}"),
        ({"accelerator": "v6e", "topology": "2x8"}, "Use 1x1, 2x2, 2x4, 4x4"),
        ({"accelerator": "v6e", "topology": "4x4"}, "Set maxSlices"),
        ({"accelerator": "l4", "maxSlices": 1}, "Use maxNodes"),
        ({"accelerator": "l4", "topology": "2x2"}, "topology is for TPU pools"),
        ({"accelerator": "v5e", "gpusPerNode": 1}, "gpusPerNode is for GPU pools"),
        ({"accelerator": "v4"}, "not sold in us-central1. It is sold in us-central2."),
        ({"accelerator": "v4", "capacity": "flex-start"}, "sold only as on-demand, reservation or"),
        ({"accelerator": "v5e", "capacity": "flex-start", **ZONE}, "as flex-start is not sold in"),
        ({"accelerator": "v6e", "capacity": "queued"}, "single-host TPUs cannot be queued"),
        ({"accelerator": "l4", "zones": ["us-east1-b"]}, "outside us-central1"),
        ({"accelerator": "l4", "reservation": "r"}, "a reservation is in one zone"),
        ({"accelerator": "l4", "reservation": "r", "capacity": "spot"}, "cannot be used as spot"),
        ({"accelerator": "l4", "capacity": "flex-start", "minNodes": 1}, "scales from zero"),
        ({"accelerator": "l4", "maxRunSeconds": 3600}, "is for capacity: flex-start"),
        ({"accelerator": "l4", "sharing": {"mig": "1g.5gb"}}, "It has no MIG"),
        ({"accelerator": "a100", "sharing": {"mig": "1g.10gb"}}, "Use 1g.5gb, 2g.10gb"),
        ({"accelerator": "l4", "sharing": {"timeSharing": 49}}, "at most 48"),
        ({"machineType": "g4-standard-6", "sharing": {"timeSharing": 2}}, "only part of a GPU"),
        ({"accelerator": "h100", "fastNetwork": True}, "gives RDMA to h200 and b200"),
        ({"accelerator": "l4", "capacity": ["on-demand", "spot"]}, "add fallback: [{capacity:"),
        ({"accelerator": ["l4", "t4"]}, "add fallback: [{accelerator:"),
        ({"accelerator": "l4", "driver": ["latest"]}, "single value. Write default or latest."),
        ({"accelerator": "l4", "minNodes": 3}, "minNodes (3) is above"),
        ({"accelerator": "l4", "maxNodes": None}, "exactly one of maxNodes and maxSlices"),
        ({"accelerator": "nvidia-r100", **DESCRIBED}, "Set gpusPerNode"),
    ],
)
def test_what_google_would_refuse_is_refused_with_the_choices(pool, message):
    assert message in refusal(**bounded(pool))


@pytest.mark.parametrize(
    ("pool", "message"),
    [
        ({"accelerator": "v100"}, "Autopilot has no v100"),
        ({"accelerator": "h100", "gpusPerNode": 2, "capacity": "spot"}, "Set gpusPerNode to 8."),
        ({"accelerator": "l4", "minNodes": 1}, "Autopilot has no minNodes"),
    ],
)
def test_what_autopilot_lacks_is_refused(pool, message):
    assert message in refusal(cluster=AUTOPILOT, **bounded(pool))


@pytest.mark.parametrize(
    ("pool", "message"),
    [
        ({"accelerator": "l4", "zones": ["us-central1-f"]}, "does not list l4"),
        ({"accelerator": "t4"}, "ends support for t4 on 2027-08-01"),
        ({"accelerator": "tpu7x", "zones": ["us-central1-ai1a"]}, "is an AI zone"),
        ({"accelerator": "tpu7x", "topology": "4x4x12", "maxSlices": 1}, "fits Google's rule"),
        ({"machineType": "n2-standard-8", "capacity": "flex-start"}, "only with GPUs and TPUs"),
        ({"machineType": "c4a-standard-8"}, "not every zone has"),
        ({"accelerator": "b200", "capacity": "spot", "fastNetwork": True}, "NCCL gIB plugin"),
        ({"accelerator": "l4", "sharing": {}}, "Set timeSharing or mig"),
        (DESCRIBED, "cannot check this machine type"),
    ],
)
def test_what_the_catalog_is_unsure_of_only_warns(pool, message):
    assert message in warnings_of(planned(**bounded(pool)))


@pytest.mark.parametrize(
    ("pool", "zones"),
    [
        ({"accelerator": "l4"}, "a b c"),
        ({"accelerator": "h100-mega"}, "a c"),  # b needs the account team
        ({"accelerator": "tpu7x"}, "c"),  # ai1a must be switched on
        ({"accelerator": "v6e", "topology": "4x4", "maxSlices": 1}, "b"),
        ({"machineType": "n2-standard-8"}, ""),
    ],
)
def test_zones_are_where_the_hardware_is_sold(pool, zones):
    assert pool_of(pool).zones == tuple(f"us-central1-{zone}" for zone in zones.split())


def test_a_misspelt_region_is_not_blamed_on_the_hardware():
    message = refusal(**{"gcp:region": "us-centrl1"}, **bounded({"accelerator": "l4"}))
    assert "no region us-centrl1. Did you mean us-central1?" in message


def test_a_newer_machine_does_not_become_the_default(monkeypatch):
    g2 = catalog.machines()["g2-standard-8"]
    newer = catalog.Machine(**vars(g2) | {"name": "g9-small-8", "memory_gib": 24, "edition": 2})
    monkeypatch.setitem(catalog.machines(), newer.name, newer)
    assert pool_of({"accelerator": "l4"}).node.machine == g2
    assert pool_of({"machineType": newer.name}).node.machine == newer


def test_sharing_multiplies_what_a_node_advertises():
    sharing = {"mig": "2g.10gb", "timeSharing": 4}
    assert pool_of({"accelerator": "a100", "gpusPerNode": 2, "sharing": sharing}).slots == 2 * 3 * 4


@pytest.mark.parametrize(
    ("pool", "selector"),
    [
        (
            {"machineType": "c4a-standard-8", "capacity": "spot"},
            {"compute-class": "Performance", "machine-family": "c4a", "gke-spot": "true"},
        ),
        (
            {"accelerator": "h100", "reservation": "projects/owner-1/reservations/r", **ZONE},
            {
                "gke-accelerator": "nvidia-h100-80gb",
                "gke-accelerator-count": "8",
                "gke-gpu-driver-version": "default",
                "reservation-affinity": "specific",
                "reservation-name": "r",
                "reservation-project": "owner-1",
            },
        ),
        (
            {"accelerator": "tpu7x", "topology": "2x2x2", "maxSlices": 1},
            {
                "gke-tpu-accelerator": "tpu7x",
                "gke-tpu-topology": "2x2x2",
                "placement-policy-name": "ml-p-2x2x2",
            },
        ),
    ],
)
def test_autopilot_pools_are_selectors(pool, selector):
    plan = pool_of(pool, cluster=AUTOPILOT)
    googles = {k: v for k, v in plan.placement.selector.items() if k.startswith(GKE)}
    assert googles == {f"{GKE}/{key}": value for key, value in selector.items()}
    assert plan.node_pools == ()


def test_a_pod_range_must_hold_every_pool_at_its_ceiling():
    def keys(nodes):
        pools = {"cpu": {"machineType": "n2-standard-8", "maxNodes": nodes}}
        return {"pools": pools, "network": {"podRange": "10.4.0.0/20"}}

    # A /20 holds 16 nodes: 3 of the system pool, 11 here, and one of each for an upgrade.
    assert planned(**keys(11)).pools["system"].max_nodes == 3
    assert "network.podRange: 10.4.0.0/20 has 4,096 addresses" in refusal(**keys(12))
    assert "Use a /19 or larger" in refusal(**keys(12))


@pytest.mark.parametrize(
    ("network", "message"),
    [
        ({"nodeRange": "10.4.0.0/20"}, "overlaps podRange"),
        ({"nodeRange": "10.0.0.0/29"}, "network.nodeRange: 10.0.0.0/29 has 8 addresses"),
        ({"podRange": "169.254.0.0/16"}, "cannot be a subnet's range"),
        ({"existing": {"name": "a", "subnet": "b", "podRangeName": "c"}}, "needs nodeRange"),
    ],
)
def test_bad_ranges(network, message):
    assert message in refusal(network=network)


@pytest.mark.parametrize(
    ("cluster", "message"),
    [
        ({"authorizedNetworks": ["0.0.0.0/0"]}, "most of the internet"),
        ({"authorizedNetworks": ["10.0.0.0/8"]}, "no private range reaches"),
        ({"location": "us-east1-b"}, "outside us-central1"),
        ({"location": "us-central1-a", **AUTOPILOT}, "always regional"),
        ({"systemPool": {"machineType": "g2-standard-8"}}, "Use an x86 CPU machine"),
        ({"systemPool": {"minNodes": 2}, **AUTOPILOT}, "makes no system pool"),
        (
            {"existing": {"name": "c", "endpoint": "c.gke.goog"}, "releaseChannel": "rapid"},
            "cluster.releaseChannel: gke-ml changes nothing on an existing cluster",
        ),
        (
            {"maintenance": {"exclusions": {"x": {"start": "2027-02-01", "end": "2027-01-01"}}}},
            "ends before it starts",
        ),
    ],
)
def test_bad_cluster_settings(cluster, message):
    assert message in refusal(cluster=cluster)
