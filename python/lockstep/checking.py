"""Runs cases against an implementation."""

from __future__ import annotations

import contextlib
import os
import secrets
import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from lockstep import _core, _naming
from lockstep._core import Record
from lockstep._offer import Amendments, Offer
from lockstep.errors import BadInput, NotChecked
from lockstep.implementations import Backend, Framework, Function, Implementation, Named, name_of, title_of
from lockstep.results import Result

Subject = Function | Implementation | Backend | Sequence[Implementation] | str | os.PathLike[str]
Place = str | os.PathLike[str]

LEAST_SECONDS_OF_A_SHRINK = 10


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
        _amendments: Amendments = Amendments(),  # noqa: B008
    ) -> None:
        """Takes a function, an Implementation, a Backend, or a name as `--backend` takes it.

        The keywords are those of `check`.
        """
        if inputs is not None and not os.path.exists(inputs):
            raise BadInput(f"there is no '{os.fspath(inputs)}'. Give a folder of .npy files, as replay --dump writes.")
        flags = {name: [os.fspath(path)] for name, path in {"inputs": inputs, "settings": settings}.items() if path}
        device = "auto" if device is None else str(device)
        self._offer: Offer | None = None
        self.suite = ""  # of the last call of `cases`

        subject: Any = os.fspath(backend) if isinstance(backend, os.PathLike) else backend
        name = self._name_of(subject, _amendments)
        if isinstance(subject, str) and not isolated and _core.is_python_backend(subject):
            subject, _amendments = _naming.load(str(name))
        if isolated or isinstance(subject, str):
            if name is None:
                raise BadInput(
                    f"isolated=True runs {title_of(subject)} in a new process, which must be able to import it. "
                    "Define it, and its backward pass, at the top level of a .py file."
                )
            if isinstance(subject, Implementation) and device == "auto":
                device = subject.device or device
            flags |= {"backend": [name], "device": [{"cpu": "host", "cuda": "cuda:0"}.get(device, device)]}
            with workers_in_this_interpreter() as environment:
                self._bench = _core.Bench(flags, environment)
            return

        offer = self._offer = Offer(subject, _amendments, device)
        flags |= {"backend": [name or title_of(subject)], "device": [offer.device]}
        keywords = keywords_of(_amendments, device=None if offer.device == "host" else offer.device, inputs=inputs)

        def call(line: str) -> str:
            return f"lockstep.check({line.partition(':')[0]!r}, {title_of(subject)}, {line!r}{keywords})"

        self._bench = _core.Bench(flags, offer.plugin, offer.description, offer.source(), None if name else call)

    @staticmethod
    def _name_of(subject: Any, amendments: Amendments) -> str | None:
        if not isinstance(subject, str):
            return _naming.backend_name(subject, amendments)
        if _core.is_python_backend(subject):
            name = _naming.amended_name(subject, amendments, with_op=False)
            if name is None:
                raise BadInput("with a backend that is given by name, `backward` must be importable too.")
            return name
        if amendments != Amendments(amendments.op):
            raise BadInput(f"{subject} is not written in Python, so its own declarations say what it takes.")
        return subject

    def cases(
        self, op: str | Named | Sequence[str] = (), *, count: int | None = None, seed: int = 1, suite: Place | None = None
    ) -> list[str]:
        """Generated lines: `count` of them, or the suite once. No `op` means all that the backend has.

        A case that the backend does not take gives way to the nearest one that it does.
        """
        operators = list(op) if isinstance(op, Sequence) and not isinstance(op, str) else [name_of(op)]
        flags = {"op": operators, "seed": [str(seed)], "suite": [os.fspath(suite)] if suite else []}
        flags["cases"] = [] if count is None else [str(count)]
        self.suite, lines = self._bench.plan({name: values for name, values in flags.items() if values})
        return list(dict.fromkeys(lines))

    def run(self, line: str, *, in_full: bool = False, dump: Place | None = None) -> Record:
        """Runs one case. A failure is a record, not an exception.

        Args:
            in_full: Keeps plots of a passing case too.
            dump: A folder for every tensor, as `replay --dump` writes it.
        """
        if self.spoiled:
            raise NotChecked("an earlier case has left this process's CUDA context unusable. Give isolated=True.")
        return self._bench.run(line, in_full, os.fspath(dump) if dump else "")

    def shrink(self, failed: Record, seconds: float = LEAST_SECONDS_OF_A_SHRINK) -> Record:
        """The same record, with the smallest line that fails in the same way."""
        return failed if self.spoiled or seconds <= 0 else self._bench.shrink(failed, seconds)

    @property
    def spoiled(self) -> bool:
        """Whether a case has left this process unfit for another."""
        return self._offer is not None and self._offer.spoiled

    def close(self) -> None:
        """Ends the worker, if there is one. A `with` block does so too."""
        self._bench.close()

    def __enter__(self) -> Checker:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()


@contextlib.contextmanager
def workers_in_this_interpreter() -> Iterator[dict[str, str]]:
    """Sets the variables for the process that describes a backend, and gives them for later ones."""
    environment = {"LOCKSTEP_PYTHON": sys.executable, "LOCKSTEP_PYTHON_PATH": os.pathsep.join(map(str, sys.path))}
    before = {name: os.environ.get(name) for name in environment}
    os.environ.update(environment)
    try:
        yield environment
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def keywords_of(amendments: Amendments, device: str | None, inputs: Place | None) -> str:
    """As they would be typed in a call of `check`."""
    texts = {"framework": amendments.framework, "declare": "; ".join(amendments.declarations), "device": device}
    typed = [f"{name}={os.fspath(text)!r}" for name, text in {**texts, "inputs": inputs}.items() if text]
    if amendments.backward is not None:
        typed.insert(0, f"backward={title_of(amendments.backward) if amendments.backward else False}")
    return "".join(f", {each}" for each in typed)


def lines_of(op: str, cases: str | Sequence[str]) -> list[str]:
    lines = [cases] if isinstance(cases, str) else list(cases)
    for place, line in enumerate(lines):
        if not isinstance(line, str):
            raise BadInput(f"`cases` is a number, a case line or a list of lines; got {line!r}.")
        if ":" not in line and "=" in line:
            lines[place] = f"{op}:{line}"
        if (other := _core.read_line(lines[place])[0]) != op:
            raise BadInput(f"'{line}' is a case of {other}, not of {op}.")
    return lines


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
    suite: Place | None = None,
    isolated: bool = False,
    strict: bool = False,
    shrink_seconds: float = 30,
    inputs: Place | None = None,
    settings: Place | None = None,
    out: Place | None = None,
    raises: bool = True,
) -> Result:
    """Runs cases against an implementation, and raises an AssertionError unless they pass.

    `Implementation` says how a function is called, and what `backward`, `framework`, `device`, `dtypes`, `options`,
    `preset` and `declare` mean.

    Args:
        op: The operator, such as "lstm". `lockstep list` shows them all.
        implementation: A function, an Implementation, a Backend, or a name as `--backend` takes it.
        cases: How many to generate, or case lines, in which the operator may be left out. By default, the suite once.
        seed: Decides which cases are generated.
        suite: As `--suite` takes it. By default the project's, or "gate".
        isolated: Runs it in a worker process, so that a crash, a hang or a poisoned CUDA context costs one case.
        strict: Undecided and unsupported cases fail.
        shrink_seconds: The time for shrinking failures; 0 for none.
        inputs: A folder of your own tensors, as `--inputs` takes it.
        settings: Another lockstep.toml, or "none". It gives the suite and the known failures.
        out: A folder for report.html and the other results. By default nothing is written.
        raises: With False, the result is returned whatever it is.

    Raises:
        CheckFailed: A case failed. The message has the shrunk line and the diagnosis.
        NotChecked: Nothing passed, or a case could not be checked.
        BadInput: The arguments are wrong.
    """
    __tracebackhide__ = True  # pytest then points at the user's line
    if _naming.is_only_being_imported():
        return Result([], gaps=["It was not run, since its script was only being imported."])
    op = name_of(op)
    _core.operator_options(op)  # a misspelt operator is the first thing to say
    declarations = Implementation(op, check, dtypes=dtypes, options=options, preset=preset, declare=declare).declarations()
    amendments = Amendments(op, backward, framework, declarations)
    chosen_seed = secrets.randbits(32) if seed == "random" else seed
    with Checker(
        implementation, device=device, isolated=isolated, inputs=inputs, settings=settings, _amendments=amendments
    ) as checker:
        if cases is None or isinstance(cases, int):
            lines = checker.cases(op, count=cases, seed=chosen_seed, suite=suite)
        else:
            lines = lines_of(op, cases)
        records: list[Record] = []
        for line in lines:
            records.append(checker.run(line, in_full=len(lines) == 1))
            if checker.spoiled:
                break
        shrink_one_of_each_cause(checker, records, shrink_seconds)

    left_out = len(lines) - len(records)
    is_open = left_out > 0 and not any(each.is_new_failure for each in records)
    gaps = [f"{left_out} cases did not run, since the CUDA context became unusable."] if is_open else []
    result = Result(records, checker=checker, suite=checker.suite, seed=chosen_seed, strict=strict, gaps=gaps)
    if out is not None:
        result.write(out)
    if raises:
        result.raise_unless_passed()
    return result


def shrink_one_of_each_cause(checker: Checker, records: list[Record], seconds: float) -> None:
    end = time.monotonic() + seconds
    places = _core.examples_to_shrink(records)
    for place in places:
        share = max(LEAST_SECONDS_OF_A_SHRINK, seconds / len(places))
        records[place] = checker.shrink(records[place], min(share, end - time.monotonic()))
