"""The reference and the verdict, for tensors that the user already has."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from lockstep.implementations import Named
from lockstep.results import Result


def assert_conforms(
    op: str | Named, inputs: Mapping[str, Any], actual: Any, *, preset: str | None = None, declare: str = "", **options: Any
) -> Result:
    """Judges outputs and gradients by name, with sizes and the type read from the inputs."""
    raise NotImplementedError


def reference(
    op: str | Named, inputs: Mapping[str, Any], *, preset: str | None = None, declare: str = "", **options: Any
) -> dict[str, Any]:
    """The outputs and gradients in double precision."""
    raise NotImplementedError


def generate_inputs(line: str, *, preset: str | None = None, declare: str = "") -> dict[str, Any]:
    """The inputs and upstream gradients of a case line, as NumPy arrays."""
    raise NotImplementedError
