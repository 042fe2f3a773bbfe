"""Measures `lockstep run` on small cases of every operator: its rate, what a second job gains, and how it grows."""

import contextlib
import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Measured:
    cases: int
    wall_seconds: float
    cpu_seconds: float  # of the parent and its workers
    parent_bytes: int  # peaks of resident memory
    worker_bytes: int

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
        return Measured(recorded, wall, cpu, parent_bytes, worker_bytes)


def gain_of_two_jobs(lockstep: str, alone: Measured) -> float:
    """In wall time, so it needs two idle cores."""
    return alone.wall_seconds / measure(lockstep, alone.cases, jobs=2).wall_seconds


def growth(few: Measured, many: Measured) -> Growth:
    return Growth(
        many.cpu_seconds / few.cpu_seconds, many.parent_bytes / few.parent_bytes, many.worker_bytes / few.worker_bytes
    )
