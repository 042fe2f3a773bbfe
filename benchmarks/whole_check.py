"""Times the whole check of an LSTM case beside PyTorch's float64 forward and backward alone, on one core.

Usage: whole_check.py LOCKSTEP [short] [long] [wide]      (default: short long)
"""

import os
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
    rounds: int

    def line(self) -> str:
        return f"lstm:T={self.steps},N={self.batch},C={self.inputs},H={self.hidden},zoneout=0.1,dropconnect=0.2,seed=7"


SIZES = {"short": Size(5000, 4, 32, 32, 3), "long": Size(50000, 4, 32, 32, 1), "wide": Size(250, 32, 128, 256, 1)}


def lockstep_cost(lockstep: str, size: Size) -> tuple[float, float]:
    """The CPU seconds and the peak megabytes of a replay, its worker included."""
    with tempfile.TemporaryDirectory() as out:
        command = [lockstep, "replay", size.line(), "--device", "virtual", "--settings", "none", "--out", out]
        # Through GNU time, since a child of this process would start with PyTorch's peak memory.
        done = subprocess.run(
            ["/usr/bin/time", "-f", "%U %S %M", *command], capture_output=True, text=True, check=False
        )
    if done.returncode != 0:
        sys.exit(f"{size.line()} did not pass:\n{done.stdout}{done.stderr}")
    user, system, kilobytes = map(float, done.stderr.split()[-3:])
    return user + system, kilobytes / 1024


def pytorch_seconds(size: Size) -> float:
    layer = torch.nn.LSTM(size.inputs, size.hidden).double()
    x = torch.randn(size.steps, size.batch, size.inputs, dtype=torch.float64, requires_grad=True)
    start = time.process_time()
    layer(x)[0].sum().backward()
    return time.process_time() - start


def main(lockstep: str, names: list[str]) -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    print("| Case | Lockstep, s | Peak, MB | PyTorch, s | Ratio |\n|---|---|---|---|---|")
    for size in (SIZES[name] for name in names):
        rounds = [(*lockstep_cost(lockstep, size), pytorch_seconds(size)) for _ in range(size.rounds)]
        ours, peak, theirs = (statistics.median(column) for column in zip(*rounds, strict=True))
        print(f"| `{size.line()}` | {ours:.2f} | {peak:.0f} | {theirs:.2f} | {ours / theirs:.2f} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(SIZES):
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2:] or ["short", "long"])
