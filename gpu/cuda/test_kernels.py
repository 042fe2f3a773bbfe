"""Criteria, layers and the model on the virtual GPU, in cases that a suite draws too seldom to rely on."""

import json
import os
import subprocess
from pathlib import Path

LOCKSTEP = Path(os.environ["LOCKSTEP_BUILD"]) / "bin/lockstep"

INDEX_TENSORS = {
    "nll:weights=1": ["target"],
    "spatial-nll:weights=1": ["target"],
    "cross-entropy:weights=1,smoothing=0.25": ["target"],
    "multi-margin:weights=1": ["target"],
    "multilabel-margin:labels=7": ["target"],
    "classification-error:top=2": ["target"],
    "ctc:input=logits": ["target", "lengths", "target_lengths"],
    "rnnt:ragged=1": ["target", "lengths", "target_lengths"],
    "linear-cross-entropy:weights=1,z_loss=0.125": ["target"],
    "hierarchical-softmax:clusters=5": ["target", "places"],
    "embedding:scale_by_frequency=1,max_norm=2": ["ids"],
    "max-unpool:duplicates=last": ["indices"],
    "max-unpool:duplicates=sum": ["indices"],
    "char-cnn-lm:layers=1": ["characters", "target"],
}


def assert_all_pass(lines, folder, *flags):
    run = subprocess.run(
        [LOCKSTEP, "run", *lines, *flags, "--device", "virtual", "--shrink-time", "0", "--out", "out"],
        cwd=folder,
        capture_output=True,
        text=True,
        check=False,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    records = [json.loads(line) for line in (folder / "out/results.jsonl").read_text().splitlines()]
    assert [record["status"] for record in records] == ["pass"] * len(lines), run.stdout


def test_indices_out_of_range_cause_no_wild_access(tmp_path):
    assert_all_pass([f"{line},malformed={name}" for line, names in INDEX_TENSORS.items() for name in names], tmp_path)


def test_edges_that_need_several_keys_at_once(tmp_path):
    edges = [
        "nll:weights=1,weight_values=zero",
        "nll:targets=all-ignored,zero_divisor=zero",
        "cross-entropy:weights=1,weight_values=some-zero,targets=same,K=2,smoothing=0.25",
        "cross-entropy:N=64,values=special,targets=some-ignored,reduction=none",
        "cross-entropy:N=64,values=special,targets=some-ignored,reduction=none,ignored_rows=skipped",
        "ctc:N=16,T=4,ragged=1,labels=infeasible,reduction=none",
        "ctc:N=16,T=4,ragged=1,labels=infeasible,zero_infinity=1",
        "ctc:N=8,values=neginf,undefined=zero,gradient=exact,reduction=none",
        "cross-entropy:weights=1,targets=some-ignored,smoothing=0.25,z_loss=0.125,softcap=2.5,logit_scale=2",
        "cross-entropy:weights=1,weight_values=zero,zero_divisor=zero,z_loss=0.125",
        "linear-cross-entropy:N=1030,C=3,K=4,bias=1,weights=1,targets=some-ignored,z_loss=0.125,softcap=2.5",
        "rnnt:N=6,T=2,S=40,ragged=1,labels=empty,input=log-probs,clamp=0.125,reduction=none",
        "rms-norm:groups=3,gate=before,residual=1,bias=1,gamma_offset=1",
        "causal-conv1d:T=2,h0=1,h_n=1,activation=silu",
        "margin:values=ties,margin=0.5,kink=flat",
        "multilabel-margin:labels=40,K=5,N=16,values=ties",
        "temporal-max-pool:N=16,values=special,stride=1,ties=shared,nan=skipped",
        "max-unpool:width=3,stride=1",
    ]
    assert_all_pass([f"{line},dtype={dtype}" for line in edges for dtype in ["f32", "f64", "f16", "bf16"]], tmp_path)


def test_a_row_of_layer_norm_with_almost_no_spread_is_no_false_alarm(tmp_path):
    assert_all_pass(["layer-norm:N=65536,C=3,seed=109326"], tmp_path)


def test_the_generator_counts_elements_in_the_order_of_memory(tmp_path):
    backend = "cuda; op: dropout; transposed: x y mask dx dy"
    assert_all_pass(["dropout:N=30,C=50,masks=drawn"], tmp_path, "--backend", backend)
