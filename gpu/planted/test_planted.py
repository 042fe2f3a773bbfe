"""The gate catches a sample of the planted faults. check.py runs them all."""

import os
import subprocess
from pathlib import Path

import pytest
from catalogue import load_faults
from runs import Subject

LOCKSTEP = Path(os.environ["LOCKSTEP_BUILD"]) / "bin/lockstep"
FAULTS = load_faults()


def planted(name):
    return Subject(LOCKSTEP, f"planted/{name}", FAULTS[name].op)


@pytest.mark.parametrize("name", ["zoneout-first-mask", "no-tail-guard", *os.environ["LOCKSTEP_PLANTED"].split()])
def test_the_gate_finds_the_right_kind(name):
    assert planted(name).gate(1, FAULTS[name].findings).caught_by in FAULTS[name].findings


def test_the_same_run_finds_nothing_in_the_clean_kernels():
    outcome = Subject(LOCKSTEP, "cuda", "nll").gate(1, FAULTS["sparse-gradient-not-cleared"].findings)
    assert (outcome.caught_by, outcome.others) == (None, set())
    assert outcome.cases > 0


def test_one_shape_sees_an_unwritten_gradient_but_not_a_zoneout_mask():
    assert planted("sparse-gradient-not-cleared").fixed_shape()
    assert not planted("zoneout-first-mask").fixed_shape()


def test_a_guard_that_is_off_by_one_fails_on_every_seed(tmp_path):
    lines = [f"nll:malformed=target,seed={seed}" for seed in range(1, 17)]
    flags = ["--backend", "planted/label-guard-off-by-one", "--device", "virtual", "--shrink-time", "0"]
    done = subprocess.run([LOCKSTEP, "run", *lines, *flags], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "0 passed, 16 failed" in done.stdout
