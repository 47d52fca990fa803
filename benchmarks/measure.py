"""Runs commands, and measures them with all the processes that they start."""

import resource
import statistics
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import astuple, dataclass

import psutil

REPEATS = 12
_SAMPLE_SECONDS = 0.05
# A command that has had this much time is not repeated, or large stacks would take hours.
_ENOUGH_SECONDS = 80


class CommandError(Exception):
    pass


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float
    peak_mib: float


def measure(command, environment):
    cpu_before, start = _cpu_of_finished_children(), time.perf_counter()
    with psutil.Popen(
        command,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        sampler = _Sampler(process)
        sampler.start()
        try:
            output, _ = process.communicate()
            seconds = time.perf_counter() - start
        finally:
            sampler.done.set()
            sampler.join()
    if process.returncode:
        raise CommandError(f"`{' '.join(command)}` failed:\n{output}")
    # Each misses something: the kernel a process that nobody waited for, samples the last moment.
    cpu_seconds = max(_cpu_of_finished_children() - cpu_before, sum(sampler.cpu_by_pid.values()))
    return Usage(seconds, cpu_seconds, sampler.peak_bytes / 2**20)


def means(runs, repeats):
    """The mean usage of each of `runs`. They take turns, so that drift affects all alike."""
    usages = {name: [] for name in runs}
    for _ in range(repeats):
        for name, run in runs.items():
            if sum(usage.seconds for usage in usages[name]) < _ENOUGH_SECONDS:
                usages[name].append(run())
    return {
        name: Usage(*map(statistics.fmean, zip(*map(astuple, found), strict=True)))
        for name, found in usages.items()
    }


class _Sampler(threading.Thread):
    """The kernel keeps only the largest single process's peak, and Pulumi runs five at once."""

    def __init__(self, process):
        super().__init__()
        self._process = process
        self.done = threading.Event()
        self.peak_bytes = 0
        self.cpu_by_pid = {}

    def run(self):
        while not self.done.wait(_SAMPLE_SECONDS):
            with suppress(psutil.NoSuchProcess):
                family = [self._process, *self._process.children(recursive=True)]
                self.peak_bytes = max(self.peak_bytes, sum(map(self._resident_bytes, family)))

    def _resident_bytes(self, process):
        with suppress(psutil.NoSuchProcess):
            self.cpu_by_pid[process.pid] = sum(process.cpu_times()[:2])
            return process.memory_info().rss
        return 0


def _cpu_of_finished_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
