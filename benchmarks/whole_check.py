"""Times the whole check of an LSTM case beside PyTorch's float64 forward and backward alone."""

import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

import torch


@dataclass(frozen=True)
class Size:
    steps: int
    batch: int
    inputs: int
    hidden: int

    def line(self) -> str:
        return f"lstm:T={self.steps},N={self.batch},C={self.inputs},H={self.hidden},zoneout=0.1"


@dataclass(frozen=True)
class Cost:
    seconds: float  # of CPU time
    megabytes: float  # at the peak


def lockstep_cost(lockstep: str, size: Size) -> Cost:
    """Of a whole run of the command, its worker included."""
    with tempfile.TemporaryDirectory() as out:
        command = [lockstep, "run", size.line(), "--device", "virtual", "--settings", "none", "--out", out]
        # Through GNU time, since a child of this process would start with PyTorch's peak memory.
        done = subprocess.run(
            ["/usr/bin/time", "-f", "%U %S %M", *command], capture_output=True, text=True, check=False
        )
    if done.returncode != 0:
        sys.exit(f"{size.line()} did not pass:\n{done.stdout}{done.stderr}")
    user, system, kilobytes = map(float, done.stderr.split()[-3:])
    return Cost(user + system, kilobytes / 1024)


def pytorch_seconds(size: Size) -> float:
    torch.set_num_threads(1)
    layer = torch.nn.LSTM(size.inputs, size.hidden).double()
    x = torch.randn(size.steps, size.batch, size.inputs, dtype=torch.float64, requires_grad=True)
    start = time.process_time()
    layer(x)[0].sum().backward()
    return time.process_time() - start


def beside_pytorch(lockstep: str, size: Size, rounds: int) -> tuple[Cost, float]:
    """The medians of both sides, which take turns."""
    ours, theirs = zip(*((lockstep_cost(lockstep, size), pytorch_seconds(size)) for _ in range(rounds)), strict=True)
    median = Cost(statistics.median(cost.seconds for cost in ours), statistics.median(cost.megabytes for cost in ours))
    return median, statistics.median(theirs)
