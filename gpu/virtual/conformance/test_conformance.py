"""Runs the instruction checks on the virtual GPU."""

import os
import re
import subprocess
from pathlib import Path

import pytest

BUILD = Path(os.environ["LOCKSTEP_BUILD"])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    command = [BUILD / "bin/lockstep", "exec", "--", BUILD / "lib/lockstep/conformance/instructions"]
    return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path_factory.mktemp("run"), check=False)


def test_every_form_runs_and_is_right(run):
    assert [line for line in run.stdout.splitlines() if re.search("WRONG|FAILED|not-run", line)] == []
    assert run.returncode == 0, run.stderr
    assert len(re.findall(r"^\S+ [0-9a-f]{16}$", run.stdout, re.MULTILINE)) > 250


def test_approximations_use_most_of_their_bound(run):
    shares = dict(re.findall(r"^(\S+\.f32) errs by up to (\S+)", run.stderr, re.MULTILINE))
    assert len(shares) > 10
    assert {name: share for name, share in shares.items() if float(share) < 0.6} == {}
