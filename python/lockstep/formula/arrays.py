"""The arrays that a formula works with, and Python's operators on them."""

from __future__ import annotations

import numbers
import os
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from lockstep import _core
from lockstep.errors import NotChecked

Callback = Callable[[int, list["Array"]], Sequence["Array"]]
# An Operand. The type checker cannot see that a NumPy array leaves these operations to an Array.
Reflected = Any


class Condition:
    """The outcome of a comparison, which knows where rounding could turn it. There, `select` accepts either side.

    `~condition` is its opposite.
    """

    def __init__(self, value: _core.FormulaValue) -> None:
        self._value = value

    def __invert__(self) -> Condition:
        return compare("not", self)

    def __bool__(self) -> NoReturn:
        raise TypeError("a condition holds for some elements and not for others. Use select(condition, a, b).")


class Array:
    """An immutable array of reals, with its gradient and its error budget. It is valid during one call of a formula.

    It has + - * / and @, whole powers, abs, < <= > >=, and indexing by integers and slices. Operands broadcast as
    NumPy's do, and each operation rounds once. Exactly on the boundary a comparison decides, so > and >= state the
    convention at a kink.
    """

    __array_ufunc__ = None  # NumPy's functions would lose the gradient and the budget

    def __init__(self, value: _core.FormulaValue) -> None:
        self._value = value

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._value.shape)

    @property
    def T(self) -> Array:  # noqa: N802
        """With the last two axes swapped."""
        return apply("transpose", [self], [-2, -1])

    def values(self) -> NDArray[np.float64]:
        """The exact values. For indices and lengths: what is computed from these has no gradient and no budget."""
        return np.frombuffer(self._value.value_bytes(), np.float64).reshape(self.shape)

    def __repr__(self) -> str:
        try:
            return f"<formula array {list(self.shape)}>"
        except NotChecked:
            return "<formula array of an earlier call>"

    def __array__(self, *_arguments: object, **_keywords: object) -> NoReturn:
        raise TypeError("NumPy would lose the gradient and the budget. Use the functions of lockstep.formula.")

    def __bool__(self) -> NoReturn:
        raise TypeError("an array is neither true nor false. For an optional input, write 'is not None'.")

    def __eq__(self, _other: object) -> NoReturn:
        raise TypeError("rounding decides no equality. For exact values, write where(a, lambda values: values == 0).")

    def __hash__(self) -> int:
        return id(self)

    def __neg__(self) -> Array:
        return apply("negate", [self])

    def __abs__(self) -> Array:
        return apply("abs", [self])

    def __add__(self, other: Operand) -> Array:
        return apply("add", [self, other])

    def __radd__(self, other: Reflected) -> Array:
        return apply("add", [other, self])

    def __sub__(self, other: Operand) -> Array:
        return apply("subtract", [self, other])

    def __rsub__(self, other: Reflected) -> Array:
        return apply("subtract", [other, self])

    def __mul__(self, other: Operand) -> Array:
        return apply("multiply", [self, other])

    def __rmul__(self, other: Reflected) -> Array:
        return apply("multiply", [other, self])

    def __truediv__(self, other: Operand) -> Array:
        return apply("divide", [self, other])

    def __rtruediv__(self, other: Reflected) -> Array:
        return apply("divide", [other, self])

    def __matmul__(self, other: Operand) -> Array:
        return apply("matmul", [self, other])

    def __rmatmul__(self, other: Reflected) -> Array:
        return apply("matmul", [other, self])

    def __pow__(self, exponent: int) -> Array:
        if not isinstance(exponent, int) or exponent < 1:
            raise TypeError("** takes a whole number from 1. Otherwise write sqrt(a), 1 / a or exp(p * log(a)).")
        product = self
        for _ in range(exponent - 1):
            product = product * self
        return product

    def __gt__(self, other: Reflected) -> Condition:
        return compare("greater", self, other)

    def __ge__(self, other: Reflected) -> Condition:
        return compare("greater_equal", self, other)

    def __lt__(self, other: Reflected) -> Condition:
        return compare("greater", other, self)

    def __le__(self, other: Reflected) -> Condition:
        return compare("greater_equal", other, self)

    def __getitem__(self, index: Any) -> Array:
        """Takes integers, slices without a step, None and one ellipsis."""
        parts = list(index) if isinstance(index, tuple) else [index]
        skipped = len(self.shape) - len([part for part in parts if part is not None and part is not ...])
        if skipped < 0:
            raise IndexError(f"{self} has fewer axes than that.")
        result, axis = self, 0
        for part in parts:
            if part is ...:
                axis, skipped = axis + skipped, 0
            elif part is None:
                result, axis = apply("reshape", [result], [*result.shape[:axis], 1, *result.shape[axis:]]), axis + 1
            elif isinstance(chosen := range(result.shape[axis])[part], int):
                others = [*result.shape[:axis], *result.shape[axis + 1 :]]
                result = apply("reshape", [apply("slice", [result], [axis, chosen, 1])], others)
            elif chosen.step == 1:
                result, axis = apply("slice", [result], [axis, chosen.start, len(chosen)]), axis + 1
            else:
                raise IndexError("a slice takes no step. Use gather.")
        return result


# A number is held as a kernel would hold it, within a rounding. A NumPy array is an exact constant.
Operand = Array | float | NDArray[Any]


def as_value(operand: Operand | Condition, like: _core.FormulaValue | None) -> _core.FormulaValue:
    if isinstance(operand, Array | Condition):
        return operand._value
    if like is None or not isinstance(operand, numbers.Real | np.ndarray):
        raise TypeError(f"{type(operand).__name__} stands where an array of the formula must.")
    if isinstance(operand, np.ndarray):
        return _core.apply_word("constant", [like], operand.shape, operand.astype(float).ravel().tolist(), None)[0]
    return _core.apply_word("scalar", [like], [], [float(operand)], None)[0]


def apply_word(
    word: str,
    operands: Sequence[Operand | Condition],
    integers: Sequence[int] = (),
    reals: Sequence[float] = (),
    callback: Callback | None = None,
) -> list[_core.FormulaValue]:
    like = next((each._value for each in operands if isinstance(each, Array)), None)

    def call(t: int, values: list[_core.FormulaValue]) -> list[_core.FormulaValue]:
        assert callback is not None
        with explaining_errors():
            return [as_value(each, None) for each in callback(t, list(map(Array, values)))]

    values = [as_value(each, like) for each in operands]
    return _core.apply_word(word, values, integers, reals, call if callback else None)


def apply(
    word: str, operands: Sequence[Operand | Condition], integers: Sequence[int] = (), reals: Sequence[float] = ()
) -> Array:
    return Array(apply_word(word, operands, integers, reals)[0])


def compare(word: str, *operands: Operand | Condition) -> Condition:
    return Condition(apply_word(word, operands)[0])


@contextmanager
def explaining_errors() -> Iterator[None]:
    """Only an error's text passes through the reference, so this adds its type and the user's own lines."""
    try:
        yield
    except Exception as error:
        ours = (os.path.dirname(__file__), contextmanager.__code__.co_filename)
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(ours)]
        what = str(error) if isinstance(error, NotChecked) else f"{type(error).__name__}: {error}"
        text = "\n".join([what, *(line.rstrip() for line in traceback.format_list(frames))])
        raise NotChecked(text.encode(errors="backslashreplace").decode()) from None
