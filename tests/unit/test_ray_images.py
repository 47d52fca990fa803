import pytest

from gke_ml.plan.workloads.jobs import JobSettings, plan_job
from tests.support.stacks import planned, refusal, warnings_of

POOLS = {"l4": {"accelerator": "l4", "maxNodes": 1}}
PY311 = "rayproject/ray-llm:2.58.0-py311-cu128"
PY312 = "docker.io/rayproject/ray:2.58.0-py312-gpu"
OWN = "example.com/train:1"


def stack(head, worker):
    ray = {"image": head, "workers": {"w": {"pool": "l4", "image": worker}}}
    return {"pools": POOLS, "teams": {"t": {"ray": {"r": ray}}}}


@pytest.mark.parametrize(
    ("head", "worker", "message"),
    [
        (None, PY311, "Python 3.11 and the head holds 3.12"),
        (PY311, PY312, "Python 3.12 and the head holds 3.11"),
    ],
)
def test_a_worker_with_another_python_is_refused(head, worker, message):
    error = refusal(**stack(head, worker))
    assert error.startswith(f"teams.t.ray.r.workers.w.image: this image holds {message}")


@pytest.mark.parametrize(
    ("head", "worker", "warns"),
    [
        (None, OWN, True),
        (None, "rayproject/ray:2.58.0-gpu", True),
        (None, PY312, False),
        (None, None, False),
        (PY311, None, False),
        (PY311, PY311, False),
        (PY311, OWN, False),
        (OWN, PY311, False),
    ],
)
def test_an_unknown_python_beside_the_default_head_warns(head, worker, warns):
    warnings = warnings_of(planned(**stack(head, worker)))
    assert ("workers.w.image: the head keeps the default image" in warnings) == warns


def test_a_ray_jobs_image_is_its_heads_too():
    plan = planned(**stack(None, None))
    keys = {"name": "j", "pool": "l4", "ray": True, "command": ["true"], "image": PY311}
    job = plan_job(plan, plan.teams["t"], JobSettings.model_validate(keys))
    spec = job["spec"]["rayClusterSpec"]
    groups = [spec["headGroupSpec"], *spec["workerGroupSpecs"]]
    assert [group["template"]["spec"]["containers"][0]["image"] for group in groups] == [PY311] * 2
