"""Says why a pod is not ready, from its status, its events and its logs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from gke_ml.verify.errors import RESTORE, NotYetError, StuckError, Symptom, last_lines, quoted
from gke_ml.verify.kubectl import ClusterJson

WAIT_LONGER = "Run this again with a larger --timeout-seconds."
GRANT_IDENTITY = (
    "Its Kubernetes service account needs roles/iam.workloadIdentityUser on the team's Google "
    f"service account, and a new grant takes minutes to work. {RESTORE}"
)

_GATE = "identity-gate"
_KILLED = 137
_BAD_IMAGE = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_SCALE_UP = ("TriggeredScaleUp", "NotTriggerScaleUp", "FailedScaleUp")
_CLASS = "cloud.google.com/compute-class"
_FUSE_SIDECAR = "gke-gcsfuse-sidecar"
_MOUNTS = ("FailedMount", "FailedAttachVolume")
_STEPS = ("FailedCreatePodSandBox", "Pulling", "Pulled", "Started", "Unhealthy")
# What containerd says when it is to start a container on a mount whose sidecar has failed.
_LOST_MOUNT = ("transport endpoint is not connected", "failed to reserve container name")
_MOUNT_FIXES = {
    "PermissionDenied": (
        "The team's Google service account needs its grant on the bucket, and a new grant takes "
        f"minutes to work. {RESTORE}"
    ),
    "Unauthenticated": GRANT_IDENTITY,
    "code = NotFound": f"Check the bucket's name, if it is `existing`. {RESTORE}",
    "ResourceExhausted": "Raise the sizes under `fuse` in the stack file.",
    "registered CSI drivers": "Switch on the cluster's Cloud Storage FUSE CSI driver.",
}


def is_ready(pod: ClusterJson) -> bool:
    return condition_of(pod, "Ready").get("status") == "True"


def condition_of(holder: ClusterJson, kind: str) -> ClusterJson:
    conditions = holder.get("status", {}).get("conditions", [])
    return next((condition for condition in conditions if condition["type"] == kind), {})


def latest(events: Sequence[ClusterJson], *reasons: str) -> ClusterJson:
    """The newest event with one of these reasons, or an empty one."""

    def time_of(event: ClusterJson) -> str:
        repeated = (event.get("series") or {}).get("lastObservedTime")
        return str(repeated or event.get("lastTimestamp") or event.get("eventTime") or "")

    matching = sorted((event for event in events if event.get("reason") in reasons), key=time_of)
    return matching[-1] if matching else {}


def refusal(message: str) -> NotYetError:
    """For a pod that its controller could not create."""
    if "exceeded quota" in message:
        return NotYetError(
            f"The pod would exceed the team's quota: {quoted(message)}",
            "Run this again when the team's other pods have ended, or raise its `quota`.",
            Symptom.TEAM_QUOTA,
        )
    return StuckError(
        f"The API server refuses the pod: {quoted(message)}",
        f"If that names a policy or webhook of your own, have it admit the pod. {RESTORE}",
    )


def ray_refusal(ray_cluster: ClusterJson) -> NotYetError | None:
    failure = condition_of(ray_cluster, "ReplicaFailure")
    return refusal(failure.get("message", "")) if failure.get("status") == "True" else None


@dataclass(frozen=True)
class Patient:
    pod: ClusterJson
    events: Sequence[ClusterJson]
    """Its own."""
    log_of: Callable[[str, bool], str]
    """The end of a container's log, or with True of the log before its restart."""

    @property
    def name(self) -> str:
        return f"Pod {self.pod['metadata']['name']}"

    def diagnose(self) -> NotYetError:
        status = self.pod.get("status", {})
        if status.get("reason") == "Evicted":
            return StuckError(
                f"{self.name} was evicted: {quoted(status.get('message', ''))}",
                "Raise its `memory` or `ephemeralStorage`, whichever that names.",
                Symptom.MEMORY if "memory" in status.get("message", "") else Symptom.DISK,
            )
        if not self.pod["spec"].get("nodeName"):
            return self._without_node()
        containers = status.get("initContainerStatuses", []) + status.get("containerStatuses", [])
        if unmounted := self._without_volume(containers):
            return unmounted
        faults = (self._fault_of(container) for container in containers if not container["ready"])
        return next(filter(None, faults), None) or self._starting(containers)

    def _without_node(self) -> NotYetError:
        verdict, failure = latest(self.events, *_SCALE_UP), latest(self.events, "FailedScaleUp")
        if verdict.get("reason") == "TriggeredScaleUp" and not failure:
            return NotYetError(f"{self.name} waits for a new node.", WAIT_LONGER)
        # GKE's own classes start with a capital, which the name of a ComputeClass cannot.
        has_fallback = self.pod["spec"].get("nodeSelector", {}).get(_CLASS, "").islower()
        if failure and has_fallback and verdict.get("reason") != "NotTriggerScaleUp":
            return NotYetError(
                f"{self.name} waits while GKE tries its pool's next fallback step, after: "
                f"{quoted(failure['message'])}",
                WAIT_LONGER,
            )
        # The autoscaler tries again and again, and only its failures say why.
        if "quota" in failure.get("message", ""):
            return StuckError(
                f"The project has no quota for a node: {quoted(failure['message'])}",
                "Ask Google for the quota that `gke-ml check` lists.",
                Symptom.GOOGLE_QUOTA,
            )
        said = (failure or verdict).get("message", "")
        if failure or "backoff" in said:
            return NotYetError(
                f"Google did not provide a node: {quoted(said)}",
                "Try again later, or give the pool other `zones`, `capacity: flex-start`, a "
                "`reservation` or a `fallback`.",
                Symptom.NO_STOCK,
            )
        if "max node group size" in said or "limit reached" in said:
            return NotYetError(
                f"{self.name} fits no node, and its pool is at its maximum size: {quoted(said)}",
                "Run this again when the pool has a free node, or raise its `maxNodes` or "
                "`maxSlices`.",
                Symptom.POOL_FULL,
            )
        scheduler = quoted(condition_of(self.pod, "PodScheduled").get("message", ""))
        if verdict:
            return StuckError(
                f"{self.name} fits no node, and no node pool would add one for it: {scheduler}",
                f"Compare its nodeSelector and requests with the node pools. {RESTORE}",
            )
        return NotYetError(
            f"{self.name} waits for a node.",
            f"Check that its node pool exists and autoscales. The scheduler says: {scheduler}",
        )

    def _without_volume(self, containers: Sequence[ClusterJson]) -> NotYetError | None:
        """The FUSE driver reports a fault before any container starts, or once its sidecar has."""
        waiting = [each.get("state", {"waiting": {}}).get("waiting") for each in containers]
        if waiting and waiting[-1] is None:  # the pod's own containers come last
            return None
        event = latest(self.events, *_MOUNTS, *_STEPS)
        messages = (state.get("message", "") for state in waiting if state)
        lost = next((text for text in messages if any(sign in text for sign in _LOST_MOUNT)), None)
        if event.get("reason") not in _MOUNTS and not lost:
            return None
        said = latest(self.events, *_MOUNTS).get("message") or lost or ""
        sidecar = f"Read the log of its container {_FUSE_SIDECAR}." if lost else RESTORE
        fix = next((fix for sign, fix in _MOUNT_FIXES.items() if sign in said), sidecar)
        lacks_grant = "Unauthenticated" in said or "PermissionDenied" in said
        symptom = Symptom.IDENTITY if lacks_grant else None
        return StuckError(f"{self.name} cannot mount a volume: {quoted(said)}", fix, symptom)

    def _fault_of(self, container: ClusterJson) -> NotYetError | None:
        name, state = container["name"], container.get("state", {})
        waiting = state.get("waiting", {})
        if waiting.get("reason") in _BAD_IMAGE:
            return StuckError(
                f"{self.name} cannot pull {container['image']}: {quoted(waiting.get('message'))}",
                "Check that the image exists, in the `mirror` if there is one, and that the nodes "
                "can reach and read its registry.",
                Symptom.IMAGE,
            )
        if waiting.get("reason", "").endswith("Error"):
            cause = f"{self.name} cannot start container {name}: {quoted(waiting.get('message'))}"
            return StuckError(
                cause, f"Check its `image` and its secrets. {RESTORE}", Symptom.CANNOT_START
            )
        if name == _GATE and "running" in state:
            log = self.log_of(name, False)
            return self._without_token(log) if "token" in log else None
        if ended := state.get("terminated"):
            return self._crash(name, ended, restarted=False) if ended["exitCode"] else None
        ended = container.get("lastState", {}).get("terminated")
        # After one restart a container gets its chance.
        if ended and (waiting or container["restartCount"] > 1):
            return self._crash(name, ended, restarted=True)
        return None

    def _without_token(self, log: str) -> StuckError:
        cause = (
            f"{self.name} waits in its init container for a Workload Identity token: "
            f"{last_lines(log, 1)}"
        )
        return StuckError(cause, GRANT_IDENTITY, Symptom.IDENTITY)

    def _crash(self, container: str, ended: ClusterJson, *, restarted: bool) -> StuckError:
        if ended.get("reason") == "OOMKilled":
            return StuckError(
                f"{self.name} ran out of memory in container {container}.",
                "Raise its `memory` in the stack file.",
                Symptom.MEMORY,
            )
        # A container runtime can miss the kernel's notice of an out-of-memory kill.
        if ended["exitCode"] == _KILLED:
            return StuckError(
                f"{self.name} had its container {container} killed, as happens when it runs out "
                "of memory or fails its liveness probe.",
                "Raise its `memory` in the stack file, or its `cpu` if its events name the probe.",
                Symptom.MEMORY,
            )
        log = ended.get("message") or self.log_of(container, restarted)
        if container == _GATE:
            return self._without_token(log)
        fails = "fails" if self.pod["spec"].get("restartPolicy") == "Never" else "keeps failing"
        return StuckError(
            f"{self.name} {fails}, as container {container} exits with {ended['exitCode']}: "
            f"{last_lines(log)}",
            "Check its `image`, `env` and `securityContext` in the stack file.",
            Symptom.CRASH,
        )

    def _starting(self, containers: Sequence[ClusterJson]) -> NotYetError:
        event = latest(self.events, *_STEPS)
        reason, said = event.get("reason"), event.get("message", "")
        has_begun = any("waiting" not in c.get("state", {"waiting": {}}) for c in containers)
        if reason == "FailedCreatePodSandBox" and not has_begun:
            return StuckError(
                f"{self.name} cannot be set up on its node: {quoted(said)}",
                f"Look at `kubectl describe node {self.pod['spec']['nodeName']}`.",
            )
        if reason == "Pulling":
            return NotYetError(f"{self.name} waits for an image: {quoted(said)}", WAIT_LONGER)
        if reason == "Unhealthy":
            return NotYetError(
                f"{self.name} runs, but is not ready.",
                f"Read its log, or raise its `cpu`. The kubelet says: {quoted(said)}",
            )
        return NotYetError(f"{self.name} is starting.", WAIT_LONGER)
