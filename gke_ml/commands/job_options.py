"""The options of `gke-ml job`, `run` and `build`, with their help."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gke_ml.commands.common import DEFAULT_STACK_FILE

_SIZE, _TIME, _RAY = "Hardware", "Scheduling", "Ray"

_FILE_HELP = (
    f"The stack file. Default: {DEFAULT_STACK_FILE} if there is one, or else the team's settings "
    "as deployed in the cluster."
)
StackFile = Annotated[Path | None, Option("--file", "-f", metavar="FILE", help=_FILE_HELP)]

Command = Annotated[
    list[str] | None, Argument(metavar="COMMAND", help="After --: the program and its arguments.")
]
Image = Annotated[
    str | None,
    Option(metavar="IMAGE", help="The container image. `gke-ml job` needs this or --ray."),
]
Pool = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The pool to run on, by its name in the stack file. Default: the system pool.",
        rich_help_panel=_SIZE,
    ),
]
Ray = Annotated[
    bool, Option("--ray", help="Run a RayJob, on a Ray cluster of its own.", rich_help_panel=_RAY)
]
Replicas = Annotated[
    int,
    Option(
        metavar="COUNT",
        help="The number of pods, Ray workers or TPU slices.",
        rich_help_panel=_SIZE,
    ),
]
Independent = Annotated[
    bool, Option("--independent", help="Run the pods as separate tasks that do not work together.")
]
Accelerators = Annotated[
    int | None,
    Option(metavar="COUNT", help="GPUs per pod. Default: all of a node's.", rich_help_panel=_SIZE),
]
Cpu = Annotated[
    str | None,
    Option(
        metavar="CPUS",
        help="CPUs per pod, such as 4. Default: its share of the node.",
        rich_help_panel=_SIZE,
    ),
]
Memory = Annotated[
    str | None,
    Option(
        metavar="SIZE",
        help="Memory per pod, such as 32Gi. Default: its share of the node.",
        rich_help_panel=_SIZE,
    ),
]
EphemeralStorage = Annotated[
    str | None,
    Option(metavar="SIZE", help="Local disk per pod, such as 100Gi.", rich_help_panel=_SIZE),
]
Env = Annotated[
    list[str] | None,
    Option(metavar="NAME=VALUE", help="Set an environment variable; may be repeated."),
]
Secret = Annotated[
    list[str] | None,
    Option(
        metavar="NAME=SECRET",
        help="Set an environment variable to one of the team's secrets; may be repeated.",
    ),
]
Priority = Annotated[
    str | None,
    Option(
        metavar="low|normal|high",
        help="The job's priority in Kueue. Default: normal.",
        rich_help_panel=_TIME,
    ),
]
Retries = Annotated[
    int,
    Option(
        metavar="COUNT",
        help="How many times to retry after a crash. With --ray, after any failure.",
        rich_help_panel=_TIME,
    ),
]
TimeoutSeconds = Annotated[
    int | None,
    Option(
        metavar="SECONDS",
        help="The time limit. It includes the wait for nodes and images, but not the wait in a "
        "queue. A JobSet has this long for each attempt.",
        rich_help_panel=_TIME,
    ),
]
Schedule = Annotated[
    str | None,
    Option(
        metavar="CRON", help="Run it as a CronJob on this schedule, in UTC.", rich_help_panel=_TIME
    ),
]
WorkingDir = Annotated[
    str | None,
    Option(
        metavar="PATH",
        help="The folder in the pod to run in. With --ray, it may be an archive in /data, or "
        "an archive's URL.",
    ),
]
NcclPlugin = Annotated[
    bool, Option(help="Install Google's NCCL plugin for RDMA, if the pool has fastNetwork.")
]
Root = Annotated[bool, Option("--root", help="Run as root, for an image that needs it.")]
RayVersion = Annotated[
    str | None,
    Option(metavar="VERSION", help="The version of Ray in --image.", rich_help_panel=_RAY),
]
HeadCpu = Annotated[
    str | None,
    Option(metavar="CPUS", help="CPUs of the Ray head. Default: 1.", rich_help_panel=_RAY),
]
HeadMemory = Annotated[
    str | None,
    Option(metavar="SIZE", help="Memory of the Ray head. Default: 6Gi.", rich_help_panel=_RAY),
]
Pip = Annotated[
    list[str] | None,
    Option(
        metavar="REQUIREMENT",
        help="A package for Ray to install; may be repeated.",
        rich_help_panel=_RAY,
    ),
]
StartTimeoutSeconds = Annotated[
    int | None,
    Option(
        metavar="SECONDS",
        help=(
            "How long the Ray cluster may take to start. Default: 6 hours, or 24 hours on "
            "flex-start."
        ),
        rich_help_panel=_RAY,
    ),
]
Name = Annotated[
    str | None,
    Option(metavar="NAME", help="The job's name. Default: one made from the current time."),
]

Source = Annotated[
    str,
    Argument(
        metavar="SOURCE",
        help="What to build: https://HOST/REPOSITORY[#REF], or a .tar.gz in the team's bucket.",
    ),
]
Tag = Annotated[
    str, Option(metavar="NAME:TAG", help="The image's name and tag in the team's repository.")
]
Dockerfile = Annotated[
    str, Option(metavar="PATH", help="The Dockerfile's path in the folder that is built.")
]
SubPath = Annotated[str | None, Option(metavar="PATH", help="The folder to build, within SOURCE.")]
BuildArg = Annotated[
    list[str] | None, Option(metavar="NAME=VALUE", help="Set a build argument; may be repeated.")
]
