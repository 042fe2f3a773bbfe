"""Builds planted faults, runs the gate on each, and prints a Markdown table. Exits 1 if one survives on any seed."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from catalogue import ROOT, Fault, load_faults
from runs import Outcome, Subject


def parse_arguments(faults: dict[str, Fault]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="FAULT", help="default: all")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3], metavar="N", help="default: 1 2 3")
    parser.add_argument("--baselines", action="store_true", help="also try the two baselines, on the first seed")
    parser.add_argument("--build", type=Path, default=ROOT / "build", metavar="DIR", help="a configured build folder")
    parser.add_argument("--no-build", action="store_true", help="use what is built already")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), metavar="N", help="default: one for each core")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in faults]:
        parser.error(f"no fault is named {', '.join(unknown)}. They are: {', '.join(faults)}")
    return arguments


def build(folder: Path, faults: list[Fault], jobs: int) -> None:
    targets = ["product", *(f"planted-{fault.name}" for fault in faults)]
    command = ["cmake", "--build", str(folder), "--parallel", str(jobs), "--target", *targets]
    subprocess.run(command, stdout=sys.stderr, check=True)


def print_row(cells: list[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def gate_cells(outcomes: list[Outcome]) -> list[str]:
    kinds = sorted({f"`{outcome.caught_by}`" for outcome in outcomes if outcome.caught_by})
    if not all(outcome.caught_by for outcome in outcomes):
        kinds += sorted({f"(wrong kind: {kind})" for outcome in outcomes for kind in outcome.others})
    places = [str(outcome.cases) if outcome.caught_by else "**missed**" for outcome in outcomes]
    return [" ".join(kinds), ", ".join(places)]


def main() -> int:
    known = load_faults()
    arguments = parse_arguments(known)
    faults = [known[name] for name in arguments.names or known]
    if not arguments.no_build:
        build(arguments.build, faults, arguments.jobs)

    heads = ["Kind", "Fault", "Operator", "The gate finds", "At case"]
    heads += ["Values alone", "One shape"] if arguments.baselines else []
    print_row(heads)
    print_row(["---"] * len(heads))
    survivors = []
    for fault in faults:
        subject = Subject(arguments.build.resolve() / "bin/lockstep", f"planted/{fault.name}", fault.op, arguments.jobs)
        outcomes = [subject.gate(seed, fault.findings, fault.require) for seed in arguments.seeds]
        baselines = [subject.values_alone(arguments.seeds[0]), subject.fixed_shape()] if arguments.baselines else []
        cells = [fault.kind, f"`{fault.name}`", fault.op, *gate_cells(outcomes)]
        print_row(cells + ["yes" if caught else "no" for caught in baselines])
        if not all(outcome.caught_by for outcome in outcomes):
            survivors.append(fault.name)

    print(f"\nThe gate catches {len(faults) - len(survivors)} of {len(faults)} on every seed.")
    return 1 if survivors else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (RuntimeError, OSError, subprocess.CalledProcessError) as error:
        print(error, file=sys.stderr)
        sys.exit(3)
