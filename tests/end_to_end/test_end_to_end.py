"""The built-in kernels on the virtual GPU, from the build tree and from an installed one."""

import json
import tarfile
from pathlib import Path

from conftest import BUILD

LONG_LSTM = "lstm:T=5000,N=4,C=32,H=32,zoneout=0.1,dropconnect=0.2,seed=7"


def test_five_thousand_steps_pass_with_the_same_digest(project):
    for out in ("first", "second"):
        project.shell(f"lockstep replay {LONG_LSTM} --device virtual --out {out}")
    (first,), (second,) = project.records("first"), project.records("second")
    assert (first["status"], first["findings"]) == ("pass", [])
    assert first["digest"] == second["digest"]


def test_a_sample_of_the_gate_passes_and_is_decided(project):
    project.shell("lockstep run --cases 1000 --device virtual")
    records = project.records()
    listed = json.loads(project.shell("lockstep list --json"))["operators"]
    assert {record["op"] for record in records} == {op["name"] for op in listed}
    assert sum(record["status"] == "pass" for record in records) >= 980


def test_a_softmax_over_vast_rounded_logits_raises_no_false_alarm(project):
    lines = [
        f"hierarchical-softmax:{sizes},clusters=300,values=vast"
        for sizes in (
            "N=4,H=6,K=599,dtype=bf16,seed=242839",
            "N=6,H=3,K=600,dtype=bf16,seed=385116",
            "N=3,H=9,K=601,dtype=f16,seed=815934",
        )
    ]
    project.shell(f"lockstep run {' '.join(lines)} --device virtual")
    assert [record["status"] for record in project.records()] == ["pass"] * 3


def test_the_hardware_check_runs_from_a_moved_tree(project):
    install = f"cmake --install '{BUILD}' --prefix installed"
    project.shell(f"{install} && {install} --component probes && mv installed 'moved tree'")
    # In the sanitizer build, the probes list themselves against libraries that bring the sanitizer in late.
    check = "'moved tree/share/lockstep/gpu-check' --device virtual --out . conformance probes"
    project.shell(check, ASAN_OPTIONS="verify_asan_link_order=0:detect_leaks=0")
    project.shell("'moved tree/bin/lockstep' run gru nll --device virtual")
    with tarfile.open(project.folder / "lockstep-gpu-check.tar.gz") as archive:
        assert {"summary.txt", "conformance.log", "probes.log"} <= {Path(name).name for name in archive.getnames()}
