"""Lockstep's verdict on PyTorch, beside that of torch.testing.assert_close on the very same results.

assert_close has its default tolerances, and compares each result with the float64 reference's, rounded to the type.
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

import lockstep
from lockstep import _core

DTYPES = {"f32": torch.float32, "f64": torch.float64, "f16": torch.float16, "bf16": torch.bfloat16}
COLUMNS = ["Ran", "Passed", "Undecided", "Known failures", "Other failures"]
REJECTED = "`assert_close` rejects"


def tensors_in(folder: Path) -> dict[str, Any]:
    return {file.stem: np.load(file) for file in folder.iterdir()}


def assert_close_rejects(line: str, dump: Path) -> bool:
    op, options = _core.read_line(line)
    dtype = DTYPES[options.pop("dtype")]
    inputs, results = tensors_in(dump / "inputs"), tensors_in(dump / "outputs")
    if options.pop("masks", "") == "drawn" and inputs.pop("mask_seed", None) is not None:
        inputs["mask"] = results.pop("mask")
    expected = lockstep.reference(op, inputs, **options)
    try:
        for name, result in results.items():
            kind = dtype if np.issubdtype(result.dtype, np.floating) else torch.int64
            actual, exact = (torch.tensor(values).to(kind) for values in (result, expected[name]))
            torch.testing.assert_close(actual, exact, equal_nan=True)
    except AssertionError:
        return True
    return False


def tally(checker: lockstep.Checker, line: str) -> tuple[lockstep.Record, Counter[str]]:
    with tempfile.TemporaryDirectory() as dump:
        record = checker.run(line, dump=dump)
        if record.status in ("unsupported", "error"):
            return record, Counter()
        if record.status == "fail":
            return record, Counter(["Ran", "Other failures" if record.is_new_failure else "Known failures"])
        counts = Counter(["Ran", "Passed" if record.status == "pass" else "Undecided"])
        if "malformed=" not in line:  # such a case has no right values
            counts.update({"Compared": 1, REJECTED: assert_close_rejects(line, Path(dump))})
        return record, counts


def print_table(rows: dict[str, Counter[str]]) -> None:
    print(f"| Cases | {' | '.join(COLUMNS)} | {REJECTED} |\n|{'---|' * (len(COLUMNS) + 2)}")
    for name, counts in sorted(rows.items()):
        share = counts[REJECTED] / max(counts["Compared"], 1)
        cells = " | ".join(f"{counts[column]:,}" for column in COLUMNS)
        print(f"| {name} | {cells} | {counts[REJECTED]:,} of {counts['Compared']:,} ({share:.1%}) |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--cases", type=int, help="default: the suite once")
    parser.add_argument("--out", default="lockstep-out")
    arguments = parser.parse_args()

    torch.set_num_threads(1)
    rows: dict[str, Counter[str]] = defaultdict(Counter)
    records = []
    with lockstep.Checker("torch", settings="none") as checker:
        for line in checker.cases(count=arguments.cases, seed=arguments.seed, suite="pytorch"):
            record, counts = tally(checker, line)
            records.append(record)
            options = _core.read_line(line)[1]
            for row in [options["dtype"], "All", *([f"T=5,000, {options['dtype']}"] if "T=5000," in line else [])]:
                rows[row] += counts
    result = lockstep.Result(records, checker=checker, suite="pytorch", seed=arguments.seed)
    print(f"PyTorch {torch.__version__}, seed {arguments.seed}. Report: {result.write(arguments.out)}\n")
    print_table(rows)
    return result.exit_code


if __name__ == "__main__":
    raise SystemExit(main())
