"""Builds Go programs from their modules, which Go checks against its checksum database."""

import os
import re
import shutil
import signal
import subprocess
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from gke_ml.sandbox.errors import SandboxError, log_tail
from gke_ml.sandbox.progress import step
from gke_ml.sandbox.tools import conda
from gke_ml.sandbox.tools.cache import cached, is_cached

_GO = (1, 26)
# Each program is compiled once and does little work, so compile time matters more than speed.
_FLAGS = ("-trimpath", "-gcflags=all=-N -l -dwarf=false", "-ldflags=-s -w")
_ENVIRONMENT = {
    "CGO_ENABLED": "0",
    "GOARCH": "",
    "GOFLAGS": "-mod=mod -buildvcs=false",
    "GOGC": "400",
    "GOOS": "",
    "GOTOOLCHAIN": "local",
    "GOWORK": "off",
}
# Each build fills every core, and reuses what the one before it compiled.
_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class GoProgram:
    """A program in a Go module."""

    name: str
    module: str
    version: str
    package: str = "."
    """The import path of its `main` package; the default is the one that `main_go` makes."""
    main_go: str | None = None
    rewritten: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    """Packages to compile from other source: each one's import path, and its only file."""


def is_built(program: GoProgram) -> bool:
    return is_cached(program.name, _recipe(program))


def build(program: GoProgram, *beside: GoProgram) -> Path:
    """The program's cached executable.

    Where those `beside` it use newer libraries it does too, and so reuses what they compiled.
    """

    def fill(folder: Path) -> None:
        with _one_at_a_time:
            _compile(folder, program, *beside)

    return cached(program.name, _recipe(program, *beside), fill) / program.name


def _compile(folder: Path, program: GoProgram, *beside: GoProgram) -> None:
    go = _find_go()
    (folder / "go.mod").write_text(
        f"module launcher\n\ngo {_GO[0]}.{_GO[1]}.0\n\n"
        + "".join(f"require {each.module} {each.version}\n" for each in (program, *beside))
    )
    if program.main_go:
        (folder / "main.go").write_text(program.main_go)
    with step(f"Building {program.name} (first run only)") as report:
        total = 0
        for line in _run(go, folder, "list", "-deps", program.package):
            if line.startswith("go: "):
                report(line.removeprefix("go: "))
            else:
                total += 1
        flags = ["-v", *_FLAGS, "-o", program.name]
        if program.rewritten:
            _vendor(go, folder, program)
            flags.append("-mod=vendor")
        for count, _ in enumerate(_run(go, folder, "build", *flags, program.package), 1):
            report(f"compiled {count} of at most {total} packages")
        shutil.rmtree(folder / "vendor", ignore_errors=True)


def _recipe(program: GoProgram, *beside: GoProgram) -> object:
    return (program, *beside, _FLAGS, *program.rewritten)


def _vendor(go: Path, folder: Path, program: GoProgram) -> None:
    """Copy the sources to where they can be rewritten."""
    # -e goes on past the packages of other systems, which were not downloaded.
    list(_run(go, folder, "mod", "vendor", "-e"))
    for package, source in program.rewritten:
        for file in (folder / "vendor" / package).glob("*.go"):
            file.unlink()
        (folder / "vendor" / package / "rewritten.go").write_text(source)


def _find_go() -> Path:
    if own := shutil.which("go"):
        said = subprocess.run(
            [own, "version"], env=os.environ | _ENVIRONMENT, capture_output=True, text=True
        ).stdout
        if (found := re.search(r"go(\d+)\.(\d+)", said)) and (int(found[1]), int(found[2])) >= _GO:
            return Path(own)
    return conda.install("go", f"go-nocgo {_GO[0]}.{_GO[1]}.*") / "bin" / "go"


def _run(go: Path, folder: Path, *arguments: str) -> Iterator[str]:
    """Run `go`, yielding its lines as they come."""
    log = folder / "build.log"
    # GOROOT may belong to an older Go than the one chosen here.
    environment = os.environ | _ENVIRONMENT | {"GOROOT": ""}
    with (
        log.open("a") as copy,
        subprocess.Popen(
            [go, *arguments],
            cwd=folder,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as process,
    ):
        for line in process.stdout or ():
            if not threading.main_thread().is_alive():
                # The command has ended. Go keeps what it has compiled for the next one.
                process.send_signal(signal.SIGINT)
            copy.write(line)
            yield line.strip()
    if process.returncode:
        raise SandboxError(
            f"go {arguments[0]} failed. It needs the Go module proxy and about 7 GB of disk; "
            f"running the command again resumes the build.\n{log_tail(log)}"
        )
