"""Runs cases against an implementation."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Literal

from lockstep._core import Record
from lockstep.implementations import Backend, Framework, Function, Implementation, Named
from lockstep.results import Result

Subject = Function | Implementation | Backend | str
Place = str | os.PathLike[str]


class Checker:
    """A backend that is ready to run cases one at a time. `check` is a loop over one of these."""

    def __init__(
        self,
        backend: Subject,
        *,
        device: str | None = None,
        isolated: bool = False,
        inputs: Place | None = None,
        settings: Place | None = None,
    ) -> None:
        """Takes an Implementation, a Backend, a marked function, or a name as `--backend` takes it."""
        raise NotImplementedError

    def cases(
        self, op: str | Named | Sequence[str] = (), *, count: int | None = None, seed: int = 1, suite: str | None = None
    ) -> list[str]:
        """Generated lines that the backend takes: `count` of them, or the suite once. No `op` means all that it has."""
        raise NotImplementedError

    def run(self, line: str, *, in_full: bool = False, dump: Place | None = None) -> Record:
        """Runs one case. A failure is a record, not an exception."""
        raise NotImplementedError

    def shrink(self, failed: Record, seconds: float = 10) -> Record:
        """The same record, with the smallest line that fails in the same way."""
        raise NotImplementedError

    def close(self) -> None:
        """Ends the worker, if there is one. A `with` block does so too."""


def check(
    op: str | Named,
    implementation: Subject,
    cases: int | str | Sequence[str] | None = None,
    *,
    backward: Function | Literal[False] | None = None,
    framework: Framework | None = None,
    device: str | None = None,
    dtypes: str | Sequence[str] = (),
    options: str | Sequence[str] = (),
    preset: str | None = None,
    declare: str = "",
    seed: int | Literal["random"] = 1,
    suite: str | None = None,
    isolated: bool = False,
    strict: bool = False,
    shrink_seconds: float = 30,
    inputs: Place | None = None,
    settings: Place | None = None,
    out: Place | None = None,
    raises: bool = True,
) -> Result:
    """Runs a number of generated cases, or the given lines, and raises an AssertionError unless they pass."""
    raise NotImplementedError
