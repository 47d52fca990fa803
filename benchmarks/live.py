"""`python -m benchmarks.live`: how long Ray takes to start, in a live sandbox. It needs root."""

import re
import statistics
import tempfile
from datetime import datetime
from pathlib import Path

from benchmarks.report import table
from benchmarks.stack import write_stack_file
from tests.support.live import Live
from tests.support.sandbox import running
from tests.support.stacks import settings

HEAD = "A Ray head, from its container's start until it is Ready"
TASK = "A GPU task, from no worker and no node until its result"
NEEDS_ROOT = "Ray's start was not measured, since the live sandbox needs root."
LIVE_REPEATS = 3

_RAY = {"idleTimeoutSeconds": 5, "workers": {"gpu": {"pool": "l4"}}}
_STACK = {
    "pools": {"l4": {"accelerator": "l4", "maxNodes": 1}},
    "teams": {"research": {"members": ["user:ada@example.com"], "ray": {"train": _RAY}}},
}
_DRIVER = """
import time, ray
ray.init()
start = time.monotonic()
ray.get(ray.remote(num_gpus=1)(lambda: None).remote())
print("SECONDS", time.monotonic() - start)
"""


def measure_live(repeats):
    """The seconds of each run, by what was measured."""
    found = {HEAD: [], TASK: []}
    with tempfile.TemporaryDirectory(prefix="gke-ml-") as folder:
        file = write_stack_file(Path(folder, "Pulumi.dev.yaml"), settings(**_STACK))
        with running(root := Path(folder, "sandbox"), live=True):
            live = Live.deployed(root, file)
            for _ in range(repeats):
                # A new head, since the first one started while Pulumi was still running.
                live.kube.delete(old := live.head(), gracePeriodSeconds=1)
                head = live.head(other_than=old)
                found[HEAD].append(seconds_until_ready(head))
                live.wait(lambda: not live.nodes("l4"), "the GPU node to go")
                found[TASK].append(
                    float(re.search(r"SECONDS (\d\S*)", live.ray_job(head, _DRIVER))[1])
                )
    return found


def seconds_until_ready(pod):
    """From the pod's own status, which counts whole seconds."""
    status, name = pod["status"], pod["spec"]["containers"][0]["name"]
    [started] = [c["state"]["running"] for c in status["containerStatuses"] if c["name"] == name]
    [ready] = [c["lastTransitionTime"] for c in status["conditions"] if c["type"] == "Ready"]
    waited = datetime.fromisoformat(ready) - datetime.fromisoformat(started["startedAt"])
    return waited.total_seconds()


def live_table(found):
    rows = [
        [name, f"{statistics.median(runs):.0f} s", f"{min(runs):.0f} to {max(runs):.0f} s"]
        for name, runs in found.items()
    ]
    return table(["In the live sandbox", "Median", "Range"], rows)


if __name__ == "__main__":
    print(live_table(measure_live(LIVE_REPEATS)))
