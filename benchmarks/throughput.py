"""Measures `lockstep run` on small cases of every operator: its rate, what a second job gains, and how it grows.

Usage: throughput.py LOCKSTEP [CASES]      (default: 2000; growth is measured up to ten times that)
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

MIB = 1 << 20


@dataclass(frozen=True)
class Measured:
    cases: int
    wall_seconds: float
    cpu_seconds: float  # of the parent and its workers
    parent_bytes: int  # peaks of resident memory
    worker_bytes: int
    report_bytes: int

    @property
    def cases_a_core_second(self) -> float:
        return self.cases / self.cpu_seconds


@dataclass(frozen=True)
class Growth:
    """Of a run with ten times the cases, as multiples."""

    time: float
    parent_memory: float
    worker_memory: float


def peak_bytes(process: str) -> int:
    with contextlib.suppress(OSError):
        for line in Path("/proc", process, "status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                return int(line.split()[1]) * 1024
    return 0


def children_of(process: int) -> list[str]:
    children: list[str] = []
    with contextlib.suppress(OSError):
        for thread in Path(f"/proc/{process}/task").iterdir():
            children += (thread / "children").read_text().split()
    return children


def measure(lockstep: str, cases: int, jobs: int = 1) -> Measured:
    """One run, from the command's start to its end, on the virtual GPU with every check. It must pass."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command = [str(Path(lockstep).resolve()), "run", "--suite", "soak", "--device", "virtual", "--out", "out"]
        command += ["--cases", str(cases), "--jobs", str(jobs)]
        parent_bytes = worker_bytes = 0
        before, start = os.times(), time.monotonic()
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None:
                parent_bytes = max(parent_bytes, peak_bytes(str(process.pid)))
                worker_bytes = max([worker_bytes, *map(peak_bytes, children_of(process.pid))])
                time.sleep(0.02)
        wall, after = time.monotonic() - start, os.times()
        if process.returncode != 0:
            raise subprocess.CalledProcessError(process.returncode, command)
        cpu = after.children_user + after.children_system - before.children_user - before.children_system
        recorded = json.loads((folder / "out/run.json").read_text())["recorded"]
        return Measured(recorded, wall, cpu, parent_bytes, worker_bytes, (folder / "out/report.html").stat().st_size)


def gain_of_two_jobs(lockstep: str, alone: Measured) -> float:
    """In wall time, so it needs two idle cores."""
    return alone.wall_seconds / measure(lockstep, alone.cases, jobs=2).wall_seconds


def growth(few: Measured, many: Measured) -> Growth:
    return Growth(
        many.cpu_seconds / few.cpu_seconds, many.parent_bytes / few.parent_bytes, many.worker_bytes / few.worker_bytes
    )


def describe(run: Measured) -> str:
    return (
        f"{run.cases} cases: {run.cases_a_core_second:.0f} a second per core; parent {run.parent_bytes / MIB:.0f} MiB, "
        f"worker {run.worker_bytes / MIB:.0f} MiB, report.html {run.report_bytes / MIB:.1f} MiB"
    )


def main(lockstep: str, cases: str = "2000") -> None:
    few = measure(lockstep, int(cases))
    print(describe(few))
    print(f"--jobs 2 is {gain_of_two_jobs(lockstep, few):.2f} times as fast as --jobs 1")
    many = measure(lockstep, 10 * int(cases))
    print(describe(many))
    grown = growth(few, many)
    print(
        f"Ten times the cases take {grown.time:.1f} times the time, {grown.parent_memory:.2f} times the parent's "
        f"memory and {grown.worker_memory:.2f} times the worker's"
    )


if __name__ == "__main__":
    if not 2 <= len(sys.argv) <= 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
