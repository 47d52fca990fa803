"""Progress on long steps: live lines on a terminal, plain lines in a log."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

# Standard output is left to Pulumi, so that --json can be piped.
console = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)

_LOG_EVERY_SECONDS = 20
_lock = threading.Lock()
_hiding = threading.Event()
_display = Progress(
    SpinnerColumn(),
    TextColumn("{task.description}", markup=False),
    TextColumn("{task.fields[detail]}", style="dim", markup=False),
    TimeElapsedColumn(),
    console=console,
    transient=True,
    redirect_stdout=False,
    disable=not console.is_terminal,
)


@contextmanager
def step(title: str) -> Iterator[Callable[[str], None]]:
    """Show `title` while the block runs. The block may report details; steps may overlap."""
    started = logged = time.monotonic()
    with _lock:
        if not _hiding.is_set():
            _display.start()
        task = _display.add_task(title, detail="")
    if not console.is_terminal:
        console.print(f"{title} ...")

    def report(detail: str) -> None:
        nonlocal logged
        _display.update(task, detail=detail)
        if not console.is_terminal and time.monotonic() - logged > _LOG_EVERY_SECONDS:
            logged = time.monotonic()
            console.print(f"{title}: {detail}")

    try:
        yield report
    finally:
        with _lock:
            _display.remove_task(task)
            if not _display.tasks:
                _display.stop()
    console.print(f"{title}: done in {time.monotonic() - started:.0f} s")


@contextmanager
def hidden() -> Iterator[None]:
    """Keep steps off the terminal while another program writes to it."""
    with _lock:
        _hiding.set()
        _display.stop()
    try:
        yield
    finally:
        with _lock:
            _hiding.clear()
            if _display.tasks:
                _display.start()
