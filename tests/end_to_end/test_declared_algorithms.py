"""Declarations that follow a plugin's name, an algorithm among them, and the calls that hand on a state."""

import numpy as np
import pytest
from conftest import BUILD, PLUGINS

CHUNKS = "'./misleading.so; op: {0}; algorithm: chunks=64' --device virtual"


@pytest.fixture
def virtual(project):
    if not (BUILD / "lib/lockstep/backends/cuda.so").exists():
        pytest.skip("this build has no CUDA kernels")
    return project


@pytest.fixture
def misleading(virtual):
    (virtual.folder / "misleading.so").symlink_to(PLUGINS / "misleading.so")
    return virtual


def test_a_chunked_kernel_is_told_to_declare_its_chunks_and_then_passes(misleading):
    shown = misleading.shell("lockstep replay chunked-sum:T=200,C=16 --backend ./misleading.so --device virtual", 1)
    assert "declares 'algorithm: chunks=64'" in shown
    misleading.shell(f"lockstep replay chunked-sum:T=200,C=16 --backend {CHUNKS.format('chunked-sum')}")
    misleading.write("lockstep.toml", 'backends = ["./misleading.so; op: chunked-sum; algorithm: chunks=64"]\n')
    misleading.shell("lockstep run --op chunked-sum --cases 20 --device virtual")
    assert sum(record["status"] == "pass" for record in misleading.records()) >= 15


def test_decays_in_two_factors_overflow_whatever_is_declared(misleading):
    shown = misleading.shell(f"lockstep run two-factor-sum --backend {CHUNKS.format('two-factor-sum')}", 1)
    assert "the kernel's doing" in shown and "within budget for" not in shown
    assert "the kernel's doing" in misleading.shell(misleading.records()[0]["shrunk"]["replay"], 1)


@pytest.mark.parametrize(
    ("declaration", "words"),
    [
        ("algorithm: chunks=64", "gru has a formula for stepwise only"),
        ("algorithm: chunks", "as in chunks=64"),
        ("gradient: identity", "no formula for such a gradient"),
        ("types: hn=f32", "there is no tensor 'hn'"),
        ("types: lengths=f32", "holds integers"),
        ("types: x=i64", "holds real numbers"),
        ("types: x", "as in h0=f32"),
        ("axes: x=N,steps", "'steps' is unknown"),
        ("options: T=%0", "does not name multiples"),
        ("op: lstm", "'lstm' is unknown"),
        ("dtypes: f64", "Only the plugin's own code"),
    ],
)
def test_a_wrong_declaration_is_refused(project, declaration, words):
    assert words in project.shell(f"lockstep replay gru --backend './gru.so; {declaration}'", 2)


def test_generated_cases_keep_to_declared_multiples(project):
    project.shell("lockstep run --op gru --cases 16 --backend './gru.so; options: T=%16'")
    steps = {record["sizes"]["T"] for record in project.records() if record["status"] == "pass"}
    assert len(steps) >= 3 and all(each % 16 == 0 for each in steps)


@pytest.mark.parametrize("calls", ["split", "decode"])
def test_a_plugin_that_mistakes_its_own_state_fails_only_when_that_is_handed_on(project, calls):
    project.shell(f"lockstep replay gru:T=21,h0=0,h_n=0,zoneout=0.5,calls={calls} --backend ./gru.so")
    project.shell("lockstep run gru:calls=repeat gru:calls=resize --backend ./gru.so", slip="caches-state")
    shown = project.shell(f"lockstep run gru:calls={calls} --backend ./gru.so", 1, slip="caches-state")
    assert "continuation" in shown and "the object keeps something" in shown
    assert project.records()[0]["shrunk"]["case"].startswith("gru:T=2,")


def test_a_case_that_cannot_be_cut_says_so(project):
    assert "needs an operator with initial and final" in project.shell("lockstep replay gru:T=1,calls=split", 2)
    shown = project.shell("lockstep replay gru:calls=decode --backend './gru.so; options: T=2..'", 3)
    assert "takes no such number of steps" in shown


def test_diff_judges_a_dump_by_declared_types(virtual):
    line = "layer-norm:N=40,C=32,dtype=f16"
    virtual.shell(f"lockstep replay {line} --dump dump")
    diff = f"lockstep diff dump/inputs dump/outputs --case {line}"
    virtual.shell(f"{diff} --declare 'bf16.arithmetic: bf16'")
    assert "has the type f32" in virtual.shell(f"{diff} --declare 'types: y=f32'", 2)
    np.save(virtual.folder / "dump/outputs/y.npy", np.load(virtual.folder / "dump/expected/y.npy").astype(np.float32))
    assert "C=32, f32" in virtual.shell(f"{diff} --declare 'types: y=f32'")
    assert "Only a backend can declare 'gates'" in virtual.shell(f"{diff} --declare 'gates: a b'", 2)
    assert "'produtcs' is unknown" in virtual.shell(f"{diff} --declare 'produtcs: tf32'", 2)


def test_a_scan_may_hand_on_a_rounded_state(virtual):
    line = "selective-scan:T=17,D=40,dtype=bf16,calls=decode,decays=none,mode=eval"
    virtual.shell(
        f"lockstep replay {line} --backend 'cuda; op: selective-scan; algorithm: scan; types: h0=case h_n=case'"
    )


@pytest.mark.parametrize(("op", "tensor"), [("gla", "q"), ("selective-scan", "x"), ("linear-scan", "x")])
def test_padding_that_is_computed_is_zeroed_wherever_the_steps_lie(virtual, op, tensor):
    line = f"{op}:T=9,N=4,lengths=ragged"
    virtual.shell(f"lockstep replay {line} --dump plain")
    virtual.shell(f"lockstep replay {line} --dump computed --backend 'cuda; op: {op}; padding: computed'")
    plain, computed = (np.load(virtual.folder / f"{name}/inputs/{tensor}.npy") for name in ("plain", "computed"))
    assert np.isnan(plain).any()
    assert np.array_equal(computed, np.nan_to_num(plain, nan=0))
