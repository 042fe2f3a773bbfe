"""The C++ core. Only Record and Finding are public."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from numpy.typing import NDArray

__version__: str

class Finding:
    """One thing that is wrong with a case."""

    @property
    def kind(self) -> str: ...
    @property
    def message(self) -> str: ...
    @property
    def tensor(self) -> str: ...
    @property
    def advice(self) -> str: ...
    @property
    def known(self) -> str:
        """The project's reason for accepting it, or ""."""

class Record:
    """How one case ended: a line of results.jsonl. `str` gives the diagnosis. It can be pickled."""

    replay: str
    @property
    def line(self) -> str: ...
    @property
    def op(self) -> str: ...
    @property
    def backend(self) -> str: ...
    @property
    def device(self) -> str: ...
    @property
    def status(self) -> Literal["pass", "fail", "undecided", "unsupported", "error"]: ...
    @property
    def reason(self) -> str:
        """Why it was not judged."""
    @property
    def findings(self) -> list[Finding]: ...
    @property
    def notes(self) -> list[str]: ...
    @property
    def budget_used(self) -> float | None:
        """The largest ratio of error to budget."""
    @property
    def seconds(self) -> float: ...
    @property
    def shrunk(self) -> str | None:
        """The smallest line that fails in the same way."""
    @property
    def is_new_failure(self) -> bool:
        """Whether it failed in a way that lockstep.toml does not list as known."""
    @property
    def cause(self) -> str:
        """Equal for failed cases that are the same fault."""
    def to_json(self) -> str: ...
    @staticmethod
    def from_json(text: str) -> Record: ...

class Option:
    name: str
    kind: Literal["size", "integer", "real", "flag", "choice"]
    default: str
    values: list[str]
    data_only: bool

class TensorSpec:
    name: str
    role: Literal["input", "output", "drawn-mask", "upstream", "gradient"]
    axes: list[str]
    shape: list[int]
    integer: bool

class Operand:
    """A tensor of one pass, in the implementation's conventions. bf16 is held as int16."""

    name: str
    array: NDArray[Any]
    dtype: str
    axes: list[str]
    order: list[int]
    written: bool
    differentiable: bool

class Ending:
    """How a pass ended, if not well."""

    def __init__(
        self,
        status: Literal["refused", "unsupported", "failed"],
        message: str,
        kind: str = "",
        tensor: str = "",
        advice: str = "",
        frames: Sequence[tuple[str, int, str]] = (),
    ) -> None: ...

# Takes whether it is the backward pass, the options, the tensors, and a dictionary that lasts from forward to backward.
Runner = Callable[[bool, dict[str, str], list[Operand], dict[str, Any]], Ending | None]

class Plugin:
    def __init__(self, entries: Sequence[tuple[str, str, bool, Runner]], is_spoiled: Callable[[], bool]) -> None: ...

class Conventions:
    def __init__(self, op: str, dtype: str, declarations: str) -> None: ...
    def tensors(self, options: dict[str, str]) -> list[TensorSpec]: ...
    def reference(self, options: dict[str, str], inputs: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]: ...
    def generate(self, line: str) -> dict[str, NDArray[Any]]: ...
    def judge(
        self, options: dict[str, str], inputs: dict[str, NDArray[Any]], actual: dict[str, NDArray[Any]]
    ) -> Record: ...

class Bench:
    @staticmethod
    def in_process(
        plugin: Plugin, name: str, source: str, device: str, description: str, replay: str, inputs: str, settings: str
    ) -> Bench: ...
    @staticmethod
    def in_worker(name: str, device: str, inputs: str, settings: str, environment: dict[str, str]) -> Bench: ...
    def plan(self, operators: Sequence[str], suite: str, seed: int, count: int | None) -> list[str]: ...
    def run(self, line: str, in_full: bool, dump: str) -> Record: ...
    def shrink(self, failed: Record, seconds: float) -> Record: ...
    def close(self) -> None: ...

class Run:
    def __init__(
        self, records: Sequence[Record], bench: Bench | None, suite: str, seed: int, strict: bool, gaps: Sequence[str]
    ) -> None: ...
    @property
    def exit_code(self) -> int: ...
    def text(self) -> str: ...
    def html(self) -> str: ...
    def write(self, folder: str) -> str: ...

def operator_names() -> list[str]: ...
def operator_options(op: str) -> list[Option]: ...
def operator_gates(op: str) -> list[str]: ...
def tensor_names(op: str) -> list[str]: ...
def split_line(line: str) -> tuple[str, dict[str, str]]: ...
def spelling_advice(word: str, valid: Sequence[str]) -> str: ...
def examples_to_shrink(records: Sequence[Record]) -> list[int]: ...
def work(
    arguments: Sequence[str], load: Callable[[str, str], tuple[Plugin, str, str, str, bool]]
) -> None: ...
