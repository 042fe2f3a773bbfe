"""What lockstep.record adds to a training step of an LSTM on one core, in CPU time."""

import argparse
import statistics
import tempfile
import time

import torch

import lockstep

# T, N, C = H, and the steps to time.
SIZES = [(20, 4, 32, 100), (100, 32, 128, 15), (35, 20, 650, 7)]


def step_seconds(lstm: torch.nn.LSTM, x: torch.Tensor) -> float:
    start = time.process_time()
    lstm.zero_grad()
    lstm(x)[0].square().sum().backward()
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", help="where to record (default: the system's temporary folder)")
    parser.add_argument("--small", action="store_true", help="only the smallest LSTM")
    arguments = parser.parse_args()

    torch.set_num_threads(1)
    print("| LSTM | A call on disk, MB | Step, ms | Recorded, ms | Ratio |\n|---|---|---|---|---|")
    for steps, batch, width, rounds in SIZES[:1] if arguments.small else SIZES:
        plain, recorded = torch.nn.LSTM(width, width), torch.nn.LSTM(width, width)
        x = torch.randn(steps, batch, width)
        with tempfile.TemporaryDirectory(dir=arguments.folder) as folder, lockstep.record(recorded, folder) as recorder:
            pairs = [(step_seconds(plain, x), step_seconds(recorded, x)) for _ in range(4 + rounds)][4:]
            size = sum(file.stat().st_size for file in recorder.calls[-1].iterdir()) / 1e6
        without, with_record = (1000 * statistics.median(column) for column in zip(*pairs, strict=True))
        figures = f"{size:.2f} | {without:.1f} | {with_record:.1f} | {with_record / without:.2f}"
        print(f"| T={steps}, N={batch}, C=H={width} | {figures} |")


if __name__ == "__main__":
    main()
