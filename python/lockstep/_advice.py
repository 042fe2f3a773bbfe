"""Advice for a function that fails only because it is simpler than a kernel is taken to be."""

from __future__ import annotations

from collections.abc import Sequence

from lockstep import _core
from lockstep._core import Record


def on_failures(records: Sequence[Record], declarations: str) -> str:
    failed = [each for each in records if each.is_new_failure]
    options = [_core.read_line(each.line)[1] for each in failed]
    if options and all(each.get("targets", "").endswith("-ignored") for each in options):
        return (
            "What fails has targets equal to ignore_index, which is -100 by default. For a loss that never ignores "
            "a target, give options='targets=random|same'."
        )

    types = sorted({each["dtype"] for each in options})
    kinds = {finding.kind for each in failed for finding in each.findings}
    is_inexact = kinds & {"value-mismatch", "gradient-mismatch"} and {*types} <= {"f16", "bf16"}
    if is_inexact and "arithmetic" not in declarations:
        wanted = "; ".join(f"{dtype}.arithmetic: {dtype}" for dtype in types)
        return (
            f"Arithmetic on {' and '.join(types)} is taken to be done in f32, as in a fused kernel. For eager code, "
            f"which rounds after every operation, give declare='{wanted}'."
        )
    return ""
