"""What Google would refuse, or bill without bound, is found by `check`."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from gke_ml import catalog
from gke_ml.plan.networking.ranges import host_project_grants
from gke_ml.plan.quota import quota_needs
from gke_ml.spec import StackFileError
from tests.support.stacks import planned, refusal, warnings_of

DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
WIDE = {"nodeRange": "10.0.0.0/16", "podRange": "10.128.0.0/9"}
AUTOPILOT = {"mode": "autopilot"}
EXISTING = {"existing": {"name": "theirs", "endpoint": "gke-1.us-central1.gke.goog"}}
SHARED_VPC = {
    "existing": {"hostProject": "acme-net", "name": "n", "subnet": "s", "podRangeName": "p"},
    "nodeRange": "10.20.0.0/24",
    "podRange": "10.21.0.0/18",
}
ON_CLOUD_RUN = {"platform": "managed", "image": "gcr.io/a/b:1"}


def workers(**group):
    return {"a": {"ray": {"r": {"workers": {"w": group}}}}}


def group_of(plan):
    return plan.teams["a"].ray[0].groups[0]


@pytest.mark.parametrize("cluster", [{}, AUTOPILOT])
def test_workers_on_the_system_pool_need_a_ceiling(cluster):
    message = refusal(cluster=cluster, teams=workers(pool="system"))
    assert "workers.w: the system pool grows" in message
    assert ("systemPool.maxNodes" in message) == (not cluster)
    bounded = planned(cluster=cluster, teams=workers(pool="system", maxReplicas=2))
    assert group_of(bounded).max_replicas == 2


def test_an_existing_cluster_has_ceilings_of_its_own_so_such_workers_get_a_warning():
    plan = planned(cluster=EXISTING, teams=workers(pool="system"))
    assert "workers.w: this group can grow until the cluster is full" in warnings_of(plan)
    assert not planned(cluster=EXISTING, teams=workers(pool="system", maxReplicas=2)).warnings


def test_the_system_pools_own_ceiling_bounds_its_workers():
    plan = planned(cluster={"systemPool": {"maxNodes": 4}}, teams=workers(pool="system"))
    assert (group_of(plan).max_replicas, plan.pools["system"].max_nodes) == (4, 4)


@pytest.mark.parametrize(
    ("kind", "fitting", "warning"),
    [
        # The nodes' account has two roles on the project.
        ("user", 1498, "project acme-ml would have 1,501 principals"),
        ("group", 250, "project acme-ml would have 251 groups"),
    ],
)
def test_the_projects_iam_policy_counts_every_team(kind, fitting, warning):
    def warnings(count):
        members = [f"{kind}:m{number}@example.com" for number in range(count)]
        teams = {"a": {"members": members[:200]}, "b": {"members": members[150:]}}
        return warnings_of(planned(teams=teams))

    assert "IAM policy" not in warnings(fitting)
    assert warning in warnings(fitting + 1)


def test_a_dashboards_guests_count_in_its_own_policy():
    guests = [f"domain:d{number}.example.com" for number in range(251)]
    plan = planned(teams={"a": {"ray": {"r": {"dashboard": {"members": guests}}}}})
    assert "backend ml-a-r-dashboard would have 251 groups and domains" in warnings_of(plan)


@pytest.mark.parametrize(
    ("pool", "warning"),
    [
        ({"maxNodes": 3000}, ""),
        ({"maxNodes": 3001}, "1,001 nodes in one zone"),
        ({"maxNodes": 1001, "zones": ["us-central1-a"]}, "1,001 nodes in one zone"),
        ({"maxNodes": 6000}, "a cluster holds 5,000"),
    ],
)
def test_nodes_in_a_zone_and_in_the_cluster(pool, warning):
    found = warnings_of(planned(network=WIDE, pools={"p": {"machineType": "n2-standard-4"} | pool}))
    assert warning in found
    assert bool(found) == bool(warning)


def test_tpus_may_have_more_nodes_in_a_zone():
    def warnings(topology):
        pool = {"accelerator": "tpu7x", "topology": topology, "maxSlices": 1}
        return warnings_of(planned(network=WIDE, pools={"p": pool}))

    assert "in one zone" not in warnings("16x16x16")
    assert "2,304 nodes in one zone, and GKE's limit for a node pool is 2,000" in warnings(
        "16x24x24"
    )


def test_pods_in_the_cluster():
    pools = {"p": {"machineType": "n2-standard-128", "maxNodes": 2900, "diskSizeGb": 2000}}
    plan = planned(network=WIDE, pools=pools, teams=workers(pool="p", cpu=1))
    assert "a cluster holds 200,000" in warnings_of(plan)


def test_variables_on_cloud_run():
    env = {f"V{number}": "a" for number in range(1001)}
    teams = {"a": {"services": {"s": ON_CLOUD_RUN | {"env": env}}}}
    assert "Cloud Run takes 1,000" in refusal(teams=teams)


def maintenance(*freezes, scope="all", **window):
    exclusions = {
        f"f{number}": {"start": start, "end": end, "scope": scope}
        for number, (start, end) in enumerate(freezes)
    }
    return {"cluster": {"maintenance": window | {"exclusions": exclusions}}}


def test_an_exclusion_must_leave_48_hours_in_92_days():
    weekends = {"start": "01:00", "days": ["sat", "sun"]}
    quarter = ("2027-01-04", "2027-04-01")
    assert (
        "f0: this exclusion leaves 16 hours for maintenance in 92 days, and GKE needs 48"
        in refusal(**maintenance(quarter, **weekends))
    )
    assert not planned(**maintenance(quarter, scope="minor-and-nodes", **weekends)).warnings
    assert not planned(**maintenance(("2027-01-01", "2027-04-01"))).warnings
    assert not planned(**maintenance(("9999-12-01", "9999-12-31"))).warnings


def test_exclusions_add_up_and_a_short_gap_between_them_does_not_count():
    freezes = [("2027-01-01", "2027-03-01"), ("2027-03-01T03:00:00Z", "2027-05-01")]
    assert "this exclusion leaves 0 hours" in refusal(**maintenance(*freezes))


@pytest.mark.parametrize("seed", range(8))
def test_the_hours_left_are_those_of_a_count_hour_by_hour(seed):
    choose = random.Random(seed)
    opens, length = choose.randrange(24), choose.randint(4, 24)
    days = choose.sample(DAYS, choose.randint(1, 4))
    begin = datetime(2027, 1, 1, tzinfo=UTC) + timedelta(hours=choose.randrange(168))
    frozen = choose.randint(75 * 24, 90 * 24)
    period = 92 * 24

    def is_open(hour):
        since = begin + timedelta(hours=hour - opens)
        return DAYS[since.weekday()] in days and since.hour < length and not 0 <= hour < frozen

    marks = "".join(".x"[is_open(hour)] for hour in range(-period, frozen + period))
    marks = ".".join(run if len(run) >= 4 else "." * len(run) for run in marks.split("."))
    fewest = min(marks.count("x", hour, hour + period) for hour in range(len(marks) - period))
    freeze = begin.isoformat(), (begin + timedelta(hours=frozen)).isoformat()
    try:
        planned(**maintenance(freeze, start=f"{opens}:00", durationHours=length, days=days))
    except StackFileError as error:
        message = str(error)
    else:
        message = "enough"
    assert (f"this exclusion leaves {fewest} hours" if fewest < 48 else "enough") in message


def test_a_window_that_only_the_older_rule_refuses_gets_a_warning():
    plan = planned(**maintenance(start="01:00", days=["sun"]))
    assert "as few as 32 hours in 32 days" in warnings_of(plan)
    assert not planned(**maintenance(start="01:00", days=["sun"], durationHours=12)).warnings


@pytest.mark.parametrize(
    ("cluster", "capacity", "kept", "warns"),
    [
        ({}, "on-demand", 1, True),
        ({}, "on-demand", 0, False),
        ({}, "spot", 1, False),
        ({"maintenance": {}}, "on-demand", 1, False),
        (EXISTING, "on-demand", 1, False),
    ],
)
def test_kept_gpu_workers_without_maintenance_get_a_warning(cluster, capacity, kept, warns):
    pools = {"l4": {"accelerator": "l4", "maxNodes": 2, "capacity": capacity}}
    plan = planned(cluster=cluster, pools=pools, teams=workers(pool="l4", minReplicas=kept))
    assert ("upgrade nodes at any hour" in warnings_of(plan)) == warns


def on_autopilot(machine, **size):
    pools = {"p": {"machineType": machine, "maxNodes": 1}}
    return {"cluster": AUTOPILOT, "pools": pools, "teams": workers(pool="p", **size)}


@pytest.mark.parametrize(
    ("family", "cpus", "gib"),
    [
        ("n4", 78, 600),
        ("c4a", 70, 540),
        ("t2a", 46, 172),
        ("c3", 174, 1345),
        ("c4", 286, 2140),
        ("c3d", 358, 2750),
    ],
)
def test_a_worker_stays_within_autopilots_performance_class(family, cpus, gib):
    machines = [machine for machine in catalog.machines().values() if machine.family == family]
    largest = max(machines, key=lambda machine: (machine.vcpus, machine.memory_gib))
    total = group_of(planned(**on_autopilot(largest.name))).pod.size.total
    assert total.cpu_millis == cpus * 1000
    assert total.memory_mib <= gib * 1024
    assert f"at most {cpus} CPU and {gib}Gi" in refusal(**on_autopilot(largest.name, cpu=cpus))


def test_the_class_limits_each_pod_and_not_the_node():
    assert group_of(planned(**on_autopilot("n4-standard-80", cpu=39))).max_replicas == 2


def test_autopilot_needs_serial_port_logging():
    assert "Autopilot makes no nodes" in refusal(cluster=AUTOPILOT | {"serialPortLogging": False})


def test_a_private_cloud_run_service_on_a_shared_vpc_needs_a_perimeter():
    def stack(service, **network):
        return {"network": SHARED_VPC | network, "teams": {"a": {"services": {"s": service}}}}

    assert "no pod could reach this private service" in refusal(**stack(ON_CLOUD_RUN))
    assert planned(**stack(ON_CLOUD_RUN, servicePerimeter=True)).teams["a"].cloud_run
    assert planned(**stack(ON_CLOUD_RUN | {"domain": "auto"})).teams["a"].cloud_run


def test_a_databases_endpoint_needs_the_network_and_service_directory():
    def needs(**team):
        plan = planned(network=SHARED_VPC, secrets=["pw"], teams={"a": team})
        asked = "\n".join(host_project_grants(plan.stack))
        return "compute.networks.use on project acme-net" in asked, "servicedirectory" in plan.apis

    assert needs(database={}) == (True, True)
    assert needs(database={"existing": {"connectionName": "p:r:d", "secret": "pw"}}) == needs()
    assert needs() == (False, False)


def quota(**keys):
    return {need.what: (need.for_up, need.amount) for need in quota_needs(planned(**keys))}


@pytest.mark.parametrize("gpu", ["a100", "h100", "b200", "l4", "rtx-pro-6000"])
def test_machines_with_built_in_gpus_need_no_cpu_quota(gpu):
    needs = quota(pools={"p": {"accelerator": gpu, "capacity": "spot", "maxNodes": 2}})
    cpus = {what: amounts for what, amounts in needs.items() if "CPUs" in what}
    assert cpus == {"CPUs": (12, 12), "CPUs (all regions)": (12, 12)}
    assert f"Preemptible {gpu.upper()} GPUs" in needs


def test_up_itself_needs_a_node_in_each_zone():
    assert quota(cluster={"systemPool": {"maxNodes": 1}})["CPUs"] == (12, 12)
    assert quota(cluster={"location": "us-central1-a"})["CPUs"] == (4, 12)
    needs = quota(cluster={"systemPool": {"machineType": "n4-standard-4"}})
    assert needs == {
        "N4 CPUs": (12, 12),
        "Hyperdisk Balanced capacity (GB)": (300, 300),
        "CPUs (all regions)": (12, 12),
        "Instance group managers": (3, 3),
        "Service accounts": (1, 1),
        # GKE's first pool
        "CPUs": (6, 6),
        "Persistent disk SSD (GB)": (90, 90),
    }


def test_attached_gpus_need_cpus_and_a_reservation_needs_only_disks():
    t4 = {"accelerator": "t4", "machineType": "n1-standard-8", "zones": ["us-central1-a"]}
    needs = quota(pools={"p": t4 | {"minNodes": 1, "maxNodes": 2}})
    assert (needs["T4 GPUs"], needs["CPUs (all regions)"]) == ((1, 2), (20, 28))
    reserved = quota(pools={"p": t4 | {"maxNodes": 2, "reservation": "mine"}})
    assert not [what for what in reserved if "GPUs" in what]
    assert reserved["Persistent disk SSD (GB)"] == (300, 700)


def test_a_notebooks_home_counts_as_disk():
    teams = {"a": {"notebooks": {"n": {"homeSize": "50Gi"}}}}
    assert quota(cluster=EXISTING, teams=teams)["Persistent disk SSD (GB)"] == (0, 50)


def test_cloud_runs_gpu_quota_covers_every_revision():
    revisions = {name: {"image": "gcr.io/a/b:1", "traffic": 50} for name in ("v1", "v2")}
    service = {"platform": "managed", "pool": "l4", "revisions": revisions}
    pools = {"l4": {"accelerator": "l4", "maxNodes": 1}}
    needs = quota(pools=pools, teams={"a": {"services": {"s": service}}})
    assert needs["Cloud Run nvidia-l4 GPUs"] == (0, 6)
