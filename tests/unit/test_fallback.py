"""A pool with a fallback is one pool, whose pods fit every step and whose bounds are the worst."""

from itertools import permutations

import pytest

from gke_ml.plan.cost import HOURS_PER_MONTH, estimate_cost, hourly_price
from gke_ml.plan.hardware.compute_class import by_properties
from gke_ml.plan.hardware.pools import most_nodes_in_one_zone
from gke_ml.plan.pods.usage import most_replicas, pods_per_node
from gke_ml.plan.quota import quota_needs
from gke_ml.plan.sharing.queues import cohort_spec
from gke_ml.plan.view import plan_from_view, plan_view, read_view
from gke_ml.plan.workloads.jobs import JobSettings, plan_submission
from gke_ml.spec import StackFileError
from tests.support.stacks import planned, refusal, warnings_of

CLASS = "cloud.google.com/compute-class"
AUTOPILOT = {"mode": "autopilot"}
L4 = {"accelerator": "l4", "maxNodes": 6}
CPU = {"machineType": "n2-standard-16", "maxNodes": 2}
SPOT, A100 = {"capacity": "spot"}, {"accelerator": "a100", "maxNodes": 2}
ZONE_A, ZONE_B = {"zones": ["us-central1-a"]}, {"zones": ["us-central1-b"]}
WORKERS = {"ray": {"r": {"workers": {"w": {"pool": "p"}}}}}


def chain(*steps, own=L4):
    return {"p": own | {"fallback": list(steps)}}


def pool_of(*steps, own=L4, **keys):
    return planned(pools=chain(*steps, own=own), **keys).pools["p"]


def workers_of(plan):
    return plan.teams["t"].ray[0].groups[0]


def submit(plan, **flags):
    job = JobSettings(name="j", image="example.com/i:1", command=["x"], pool="p", **flags)
    return plan_submission(plan, plan.teams["t"], job)


def described(step):
    settings = step.settings
    return (step.node.machine.name, settings.reservation or settings.capacity, step.max_nodes)


def test_a_step_takes_what_it_leaves_out_from_the_pool_and_not_from_the_step_before():
    assert list(map(described, pool_of(SPOT, A100).steps)) == [
        ("g2-standard-8", "on-demand", 6),
        ("g2-standard-8", "spot", 6),
        ("a2-highgpu-1g", "on-demand", 2),
    ]


@pytest.mark.parametrize(
    ("own", "step", "expected"),
    [
        (L4 | ZONE_A | {"reservation": "r"}, {}, ("g2-standard-8", "on-demand")),
        (L4 | SPOT, ZONE_A | {"reservation": "r"}, ("g2-standard-8", "r")),
        (L4 | {"minNodes": 3}, {"capacity": "flex-start"}, ("g2-standard-8", "flex-start")),
        (L4 | {"capacity": "flex-start", "maxRunSeconds": 600}, SPOT, ("g2-standard-8", "spot")),
        (L4 | {"machineType": "g2-standard-16"}, SPOT, ("g2-standard-16", "spot")),
        (L4 | {"machineType": "g2-standard-16"}, A100, ("a2-highgpu-1g", "on-demand")),
        (L4 | {"gpusPerNode": 1}, {"machineType": "a2-highgpu-2g"}, ("a2-highgpu-2g", "on-demand")),
        (
            CPU | {"machineType": "g2-standard-8"},
            {"gpusPerNode": 2},
            ("g2-standard-24", "on-demand"),
        ),
        # By itself, a Spot H100 node would have one GPU.
        (L4 | {"accelerator": "h100"}, SPOT, ("a3-highgpu-8g", "spot")),
        (CPU, {"machineType": "n2d-standard-16"}, ("n2d-standard-16", "on-demand")),
    ],
)
def test_a_step_inherits_nothing_that_contradicts_it(own, step, expected):
    assert described(pool_of(step, own=own).steps[1])[:2] == expected


def test_a_step_inherits_zones_unless_it_empties_them():
    pool = pool_of(SPOT, SPOT | {"zones": []}, own=L4 | ZONE_A)
    assert [len(step.zones) for step in pool.steps] == [1, 1, 3]


TPU = {"accelerator": "v5e", "topology": "2x2", "maxNodes": 2}
MIG = L4 | {"accelerator": "a100-80gb", "sharing": {"mig": "1g.10gb"}}
EXISTING = {"existing": {"name": "theirs", "endpoint": "10.0.0.1"}}


@pytest.mark.parametrize(
    ("own", "steps", "words"),
    [
        (L4, [{"accelerator": "v5e"}], "[0]: the pool has GPUs and this step has v5e TPUs"),
        (TPU, [A100], "[0]: the pool has v5e TPUs in the topology 2x2 and this step has GPUs"),
        (L4 | {"gpusPerNode": 2}, [{"accelerator": "v5e"}], "[0]: the pool has GPUs and"),
        (
            A100 | {"zones": ["us-central1-f"]},
            [{"accelerator": "l4"}],
            "[0]: the catalog does not list l4 in us-central1-f, which this step takes",
        ),
        (CPU, [SPOT, A100], "[1]: the pool has no accelerators and this step has GPUs"),
        (TPU, [{"accelerator": "v6e"}], "[0]: the pool has v5e TPUs in the topology 2x2 and"),
        (CPU, [{"machineType": "c4a-standard-16"}], "[0]: the pool is amd64 and c4a-standard-16"),
        (L4, [{"maxNodes": 1}], "[0]: the pool or an earlier step has the same hardware"),
        (L4, [SPOT, SPOT], "[1]: the pool or an earlier step has the same hardware"),
        (MIG, [{"accelerator": "l4"}], "[0]: l4 has no MIG partition"),
        (L4, [{"capacity": "queued"}], "[0].capacity: "),
        (L4 | {"capacity": "queued"}, [SPOT], ": a ComputeClass cannot use queued provisioning"),
        (
            {"accelerator": "v6e", "topology": "4x4", "maxSlices": 1},
            [SPOT],
            ": GKE can wait almost ten hours",
        ),
        (L4, [{"reservation": "r"}], "[0]: a reservation is in one zone"),
        (L4, [{"accelerator": "a10"}], "[0]: the catalog has no accelerator a10"),
        (L4, [{"capcity": "spot"}], "[0].capcity: unknown key. Did you mean capacity?"),
        (L4, [{"fallback": [SPOT]}], "[0].fallback: unknown key"),
        (L4, [SPOT] * 10, ": may have at most 9 items"),
    ],
)
def test_what_cannot_mix_is_refused_at_its_step_and_nowhere_else(own, steps, words):
    [problem] = refusal(pools=chain(*steps, own=own), teams={"t": WORKERS}).splitlines()
    assert problem.startswith(f"pools.p.fallback{words}")


def test_an_existing_cluster_takes_a_fallback_only_on_autopilot():
    assert "makes no node pools" in refusal(pools=chain(SPOT), cluster=EXISTING)
    assert pool_of(SPOT, cluster=EXISTING | AUTOPILOT).placement.compute_class == "ml-p"


def test_no_node_pools_name_depends_on_another_step_or_on_its_ceiling():
    steps = [SPOT, A100, SPOT | ZONE_A, SPOT | ZONE_B]
    own, *named = pool_of(*steps).node_pools
    assert (own, named[0]) == ("ml-p", "ml-p-l4-spot-a4fa6f")
    assert len(set(named)) == len(steps)
    for first, second in permutations(range(len(steps)), 2):
        edited = pool_of(steps[first] | {"maxNodes": 1}, steps[second])
        assert edited.node_pools == (own, named[first], named[second])


@pytest.mark.parametrize("name", ["gke", "gke-ml", "autopilot"])
def test_a_class_does_not_start_as_gkes_own_do(name):
    assert pool_of(SPOT, name=name).placement.compute_class == f"pool-{name}-p"


@pytest.mark.parametrize("cluster", [{}, AUTOPILOT])
def test_a_pod_selects_the_class_and_nothing_that_rules_out_a_step(cluster):
    own = L4 | ZONE_A | {"capacity": "flex-start"}
    plan = planned(pools=chain(SPOT | ZONE_B, own=own), cluster=cluster, teams={"t": WORKERS})
    spec = workers_of(plan).pod.template["spec"]
    assert spec["nodeSelector"] == {CLASS: "ml-p"} | ({} if cluster else {"gke-ml/pool": "p"})
    assert "affinity" not in spec
    assert {toleration["key"].rpartition("/")[2] for toleration in spec["tolerations"]} == {
        *("gpu", "gke-spot", "gke-flex-start", "compute-class")
    }


@pytest.mark.parametrize("cluster", [{}, AUTOPILOT])
@pytest.mark.parametrize(
    ("own", "step", "per_node"),
    [
        (L4 | {"accelerator": "a100"}, {"accelerator": "l4"}, [1, 1]),
        (L4, {"accelerator": "l4", "gpusPerNode": 4}, [1, 4]),
        (L4 | {"gpusPerNode": 2}, {"accelerator": "t4", "gpusPerNode": 1}, [2, 1]),
        (CPU, {"machineType": "n2-highcpu-32"}, [1, 1]),
    ],
)
def test_a_default_pod_fits_every_step_and_leaves_no_gpu_idle(cluster, own, step, per_node):
    plan = planned(pools=chain(step, own=own), cluster=cluster, teams={"t": WORKERS})
    group, steps = workers_of(plan), plan.pools["p"].steps
    assert [pods_per_node(group.pod, step) for step in steps] == per_node
    assert group.max_replicas == most_replicas(group.pod) == own["maxNodes"] * sum(per_node)
    assert "Some pods would wait" not in warnings_of(plan)


def test_a_pod_that_fits_only_the_first_step_is_refused_with_the_other_machine():
    workers = {"ray": {"r": {"workers": {"w": {"pool": "p", "cpu": 10}}}}}
    pools = chain({"accelerator": "l4"}, own=A100)
    assert "do not fit g2-standard-8" in refusal(pools=pools, teams={"t": workers})


def test_ray_is_promised_a_kind_of_gpu_only_if_every_step_has_it():
    same, mixed = (
        workers_of(planned(pools=chain(step), teams={"t": WORKERS})).node for step in (SPOT, A100)
    )
    assert same.labels["ray.io/accelerator-type"] == "L4"
    assert "accelerator" not in str(mixed)


def test_workloads_that_need_one_kind_of_node_are_refused():
    head = {"ray": {"r": {"head": {"pool": "p"}}}}
    assert "does not always have" in refusal(pools=chain(SPOT, own=CPU), teams={"t": head})
    notebook = {"t": {"notebooks": {"n": {"pool": "p"}}}}
    newer = chain({"machineType": "n4-standard-16"}, own=CPU)
    assert "take different disks" in refusal(pools=newer, teams=notebook)
    assert planned(pools=chain(SPOT, A100), teams=notebook).usages


def test_a_job_meets_the_limits_of_every_step():
    flex = {"capacity": "flex-start", "maxRunSeconds": 3600}
    plan = planned(pools=chain(SPOT, flex, A100), teams={"t": {}})
    said = " ".join(map(str, submit(plan, replicas=2).warnings))
    assert "Spot preemption" in said
    assert "different GPUs" in said
    with pytest.raises(StackFileError, match="deleted after 3600 s"):
        submit(plan, timeout_seconds=3601)
    with pytest.raises(StackFileError, match="can hold only 20 of this size"):
        submit(plan, replicas=21)


def test_a_job_insists_on_one_zone_only_for_what_its_worst_zone_holds():
    plan = planned(pools=chain(SPOT | ZONE_A, A100 | ZONE_B, own=L4 | ZONE_A))
    assert most_nodes_in_one_zone(plan.stack, plan.pools["p"]) == 2


def test_a_job_too_large_for_a_zone_of_only_one_step_is_told_so():
    def warnings(own):
        plan = planned(pools=chain(SPOT, A100, own=own), teams={"t": {}})
        return str(submit(plan, replicas=3).warnings)

    assert "the fallback steps of pool p allow only 2 in one zone" in warnings(L4)
    assert "one zone" not in warnings(L4 | {"zones": ["us-central1-a", "us-central1-b"]})


def test_autopilot_pods_on_a_compute_class_do_not_ask_for_an_extended_run_time():
    def stays(*steps, **keys):
        plan = planned(pools=chain(*steps), teams={"t": WORKERS}, **keys)
        return "safe-to-evict" in str(workers_of(plan).pod.template["metadata"])

    assert stays(A100)
    assert stays(cluster=AUTOPILOT)
    assert not stays(A100, cluster=AUTOPILOT)


def test_the_queues_have_one_flavor_of_all_steps_and_a_member_plans_the_same_job():
    plan = planned(pools=chain(SPOT, A100 | {"zones": []}), teams={"t": {"guarantee": {"p": 9}}})
    [group] = cohort_spec(plan)["resourceGroups"]
    resources = [{"name": "nvidia.com/gpu", "nominalQuota": "5"}]
    assert group["flavors"] == [{"name": "ml-p", "resources": resources}]
    seen, _ = plan_from_view(read_view(plan_view(plan, plan.teams["t"]).as_text()))
    assert submit(seen).manifest == submit(plan).manifest


@pytest.mark.parametrize(
    ("cluster", "nodes", "quota"),
    [({}, [6, 6, 2], [6, 6, 2, 14]), (AUTOPILOT, [0, 0, 14], [14, 14, 14, 14])],
    ids=["every step is full", "the dearest step has it all"],
)
def test_cost_and_quota_are_the_worst_case(cluster, nodes, quota):
    plan = planned(pools=chain(SPOT, A100), cluster=cluster)
    prices = [hourly_price(step, "us-central1") for step in plan.pools["p"].steps]
    hourly = sum(count * price for count, price in zip(nodes, prices, strict=True))
    [line] = (line for line in estimate_cost(plan).lines if line.item == "pool p")
    assert (line.idle, line.full) == (0, pytest.approx(hourly * HOURS_PER_MONTH, abs=0.05))
    needs = {need.what: need.amount for need in quota_needs(plan)}
    names = ("L4 GPUs", "Preemptible L4 GPUs", "A100 GPUs", "GPUs (all regions)")
    assert [needs[name] for name in names] == quota


def test_a_step_without_a_price_makes_the_full_cost_unknown():
    new = {"machineType": "n9-standard-16", "machine": {"cpu": 16, "memory": "64Gi"}}
    assert estimate_cost(planned(pools=chain(new, own=CPU))).full.unknown == ("pool p",)


def test_the_pod_range_must_hold_every_step():
    network = {"podRange": "10.4.0.0/20"}
    assert planned(pools={"p": L4}, network=network).pools
    assert "network.podRange" in refusal(pools=chain(SPOT, A100), network=network)


def test_each_step_has_its_own_warnings():
    flex = {"capacity": "flex-start"}
    pools = chain(flex, flex | ZONE_A, {"accelerator": "h100"}, {"accelerator": "h100"} | SPOT)
    said = warnings_of(planned(pools=pools, teams={"t": {"guarantee": {"p": 1}}}))
    assert "fallback[2]: its nodes have 8 GPUs and the pool's own have 1" in said
    assert "fallback[2]: GKE waits 15 minutes" in said
    assert "fallback[1]: GKE waits" not in said
    large = chain({"accelerator": "a100", "gpusPerNode": 8})
    assert "pools.p.fallback[0].diskSizeGb: " in warnings_of(planned(pools=large))


def test_on_autopilot_the_rules_describe_each_step():
    path = "projects/other/reservations/r/reservationBlocks/b/reservationSubBlocks/s"
    own = L4 | ZONE_A | {"reservation": path, "sharing": {"timeSharing": 2}}
    spec = by_properties(pool_of({"capacity": "flex-start"}, own=own, cluster=AUTOPILOT))
    sharing = {"sharingStrategy": "TIME_SHARING", "maxSharedClientsPerGPU": 2}
    gpu = {"type": "nvidia-l4", "count": 1, "driverVersion": "default", "gpuSharing": sharing}
    node = {"machineType": "g2-standard-8", "gpu": gpu, "spot": False}
    block = {"name": "b", "reservationSubBlock": {"name": "s"}}
    reservation = ZONE_A | {"name": "r", "project": "other", "reservationBlock": block}
    assert spec["priorities"] == [
        node | {"reservations": {"affinity": "Specific", "specific": [reservation]}},
        node | {"flexStart": {"enabled": True}, "location": ZONE_A},
    ]
    assert spec["whenUnsatisfiable"] == "DoNotScaleUp"
