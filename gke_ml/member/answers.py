"""What `why` says: a cause, and a fix that is in a member's power."""

from dataclasses import dataclass, replace

from gke_ml.verify.errors import StuckError, Symptom, VerifyError

OWNER = "whoever deploys the stack"
CHECKPOINTS = (
    "The program starts again from the beginning, so have it resume from checkpoints in /data."
)
WAIT = "Wait; nothing is wrong."

FIXES = {
    Symptom.TEAM_QUOTA: f"Wait, cancel one of the team's other jobs, or ask {OWNER} to raise the "
    "team's `quota`.",
    Symptom.GOOGLE_QUOTA: f"Use another --pool, or ask {OWNER} to get the quota from Google.",
    Symptom.NO_STOCK: f"Wait while GKE tries again, use another --pool, or ask {OWNER} for other "
    "zones, flex-start or a reservation.",
    Symptom.POOL_FULL: (
        f"Wait for other jobs to end, use another --pool, or ask {OWNER} to raise the pool's "
        "`maxNodes` or `maxSlices`."
    ),
    Symptom.IMAGE: (
        "Push that image, or cancel the job and correct --image; until then the job keeps its node."
    ),
    Symptom.CANNOT_START: "Cancel the job, and correct its command, --image or --secret.",
    Symptom.IDENTITY: "A new team's grants take up to ten minutes to work. After that, ask "
    f"{OWNER} to run `pulumi up --refresh`.",
    Symptom.MEMORY: "Run it again with a larger --memory, or on a pool with more.",
    Symptom.DISK: "Write large files to /data, or run it again with a larger --ephemeral-storage.",
    Symptom.CRASH: "Correct the program, and run it again.",
}
# A program that fails on one of these exits as it would for any bug.
_FIXES_BY_LAST_WORDS = {
    "No space left on device": FIXES[Symptom.DISK],
    "CUDA out of memory": "Lower the batch size, or use a pool whose GPUs have more memory.",
    "RESOURCE_EXHAUSTED": "Lower the batch size, or use a pool with more accelerator memory.",
    "OutOfMemoryError": FIXES[Symptom.MEMORY],
}


@dataclass(frozen=True)
class Answer:
    cause: str
    fix: str = ""
    is_final: bool = False
    """The job will never run, though Kubernetes does not count it as ended."""

    def __str__(self) -> str:
        return f"{self.cause}\n{self.fix}".rstrip()

    def after(self, opening: str) -> "Answer":
        """The same cause as the end of a longer sentence."""
        return replace(self, cause=f"{opening} {self.cause[0].lower()}{self.cause[1:]}")


def crash(cause: str, evidence: str) -> Answer:
    fixes = (fix for sign, fix in _FIXES_BY_LAST_WORDS.items() if sign in evidence)
    return Answer(cause, next(fixes, FIXES[Symptom.CRASH]))


def for_a_member(finding: VerifyError) -> Answer:
    """A pod's diagnosis, whose own fix is for someone with the stack file."""
    if finding.symptom is Symptom.CRASH:
        return crash(finding.cause, finding.cause)
    if finding.symptom is Symptom.IDENTITY:
        return Answer(finding.cause, FIXES[finding.symptom]).after(
            "Workload Identity is not ready, so"
        )
    if finding.symptom:
        return Answer(finding.cause, FIXES[finding.symptom])
    if "another team's repository" in finding.cause:
        return Answer(finding.cause, "Cancel the job, and name the copy in --image.")
    if isinstance(finding, StuckError) or type(finding) is VerifyError:
        return Answer(finding.cause, f"Pass this on to {OWNER}: {finding.fix}")
    return Answer(finding.cause, WAIT)
