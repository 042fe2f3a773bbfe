"""lockstep.check on NumPy and torch functions, in this process."""

import functools
import json
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import lockstep

SMALL = "N=3,C=5"


def mse(x, target, reduction="mean"):
    terms = np.square(x - target)
    return {"mean": terms.mean, "sum": terms.sum, "none": terms.copy}[reduction]()


def mse_backward(x, target, dloss, reduction):
    return 2 * (x - target) * dloss / float(x.size if reduction == "mean" else 1)


def lstm(x, W, R, bx, br, h0, c0):
    h, c, ys = h0, c0, []
    for step in x:
        i, f, g, o = (F.linear(step, W, bx) + F.linear(h, R, br)).chunk(4, -1)
        c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        h = o.sigmoid() * c.tanh()
        ys.append(h)
    return torch.stack(ys), (h, c)


def failure_of(*arguments, **keywords):
    with pytest.raises(lockstep.CheckFailed) as caught:
        lockstep.check(*arguments, **keywords)
    return caught.value.result.failures[0], str(caught.value)


def test_numpy_with_a_backward_pass_runs_every_option_that_it_names():
    result = lockstep.check("mse", mse, 40, backward=mse_backward, dtypes="f32 f64")
    assert len(result.records) == 40
    assert all(record.status != "unsupported" for record in result.records)
    lines = " ".join(record.line for record in result.records)
    assert "reduction=sum" in lines and "reduction=none" in lines and "dtype=f64" in lines
    assert "Not judged: " not in str(result)


def test_forward_only_code_is_told_what_was_not_judged():
    assert "dx" in str(lockstep.check("mse", mse, SMALL)).partition("Not judged: ")[2]


def test_autograd_supplies_the_gradients_in_a_presets_conventions():
    lines = ["T=3,N=2,C=4,H=4", "T=70,N=1,C=3,H=5,dtype=f64", "T=2,calls=second-backward", "T=2,calls=resize"]
    result = lockstep.check("lstm", lstm, lines, preset="pytorch", dtypes="f32 f64", strict=True)
    assert "Not judged" not in str(result)


def test_autograd_follows_a_layout_that_is_declared_for_the_weights_alone():
    assert lockstep.check("lstm", lstm, "T=3,N=2,C=16,H=4", declare="transposed: W R", strict=True)


def test_a_history_is_returned_whole_and_its_initial_state_is_an_input():
    def rnn(x, W, R, bx, br, h0):
        states = [h0]
        for step in x.unbind(1):
            states.append(torch.tanh(step @ W + bx + states[-1] @ R + br))
        return torch.stack(states, 1)

    assert lockstep.check("rnn", rnn, "T=4,N=3", declare="history: h=h0,y,h_n; batch-major: yes", strict=True)


def test_a_wrong_convention_is_named():
    _, text = failure_of("lstm", lstm, "T=2,N=2", preset="pytorch", declare="gates: i g f o", shrink_seconds=0)
    assert "gate order i,f,g,o" in text


@pytest.mark.parametrize(
    ("transposed", "declared", "hint"),
    [
        ("W R", "transposed: W dW", "R transposed. If that is its convention, declare 'transposed: R dR'"),
        ("R", "", "declare 'transposed: R dR'"),
        (
            "R",
            "preset: pytorch",
            "W not transposed. If that is its convention, declare 'transposed: none; transposed: R dR'",
        ),
    ],
)
def test_one_weight_in_the_wrong_layout_is_named(transposed, declared, hint):
    def as_a_kernel_reads(name, weight):
        return weight.reshape(12, -1) if name in transposed else weight.reshape(-1, 12).T

    def cell(x, W, R, bx, br, h0, c0):
        return lstm(x, as_a_kernel_reads("W", W), as_a_kernel_reads("R", R), bx, br, h0, c0)

    advised = hint.split("'")[1]
    keywords = dict(options="H=3", backward=False, shrink_seconds=0)
    assert hint in failure_of("lstm", cell, "T=2,H=3", declare=declared, **keywords)[1]
    assert lockstep.check("lstm", cell, "T=2,H=3", declare=f"{declared}; {advised}", **keywords)


def test_library_functions_and_modules_take_inputs_by_position():
    assert lockstep.check("mse", F.mse_loss, [SMALL, "reduction=none"], strict=True)
    assert lockstep.check("cross-entropy", torch.nn.CrossEntropyLoss(), "N=9,K=4", strict=True)
    assert lockstep.check("l1", functools.partial(F.l1_loss), SMALL, strict=True)


def test_a_custom_autograd_function_has_its_own_backward_pass_judged():
    class Mse(torch.autograd.Function):
        @staticmethod
        def forward(context, x, target):
            context.save_for_backward(x - target)
            return F.mse_loss(x, target)

        @staticmethod
        def backward(context, dloss):
            return context.saved_tensors[0] * dloss / context.saved_tensors[0].numel(), None

    assert failure_of("mse", Mse.apply, SMALL, shrink_seconds=0)[0].findings[0].kind == "gradient-mismatch"


def test_a_notebook_shows_the_report_of_a_failure(monkeypatch):
    shown = []
    ipython = SimpleNamespace(
        get_ipython=lambda: SimpleNamespace(kernel=1), display=SimpleNamespace(display=shown.append)
    )
    monkeypatch.setitem(sys.modules, "IPython", ipython)
    failure_of("mse", lambda x, target: np.float32(0), SMALL, shrink_seconds=0)
    assert "value-mismatch" in shown[0]._repr_html_() and "about:srcdoc" in shown[0]._repr_html_()


def test_a_default_of_none_takes_the_switch_that_brings_the_tensor():
    def loss(x, target, weight=None):
        return F.cross_entropy(x, target, weight)

    assert lockstep.check("cross-entropy", loss, ["weights=0", "weights=1"], strict=True)


@pytest.mark.parametrize("framework", ["numpy", "torch"])
def test_bf16_is_judged_as_bf16(framework):
    def loss(x, target, scale=1):
        difference = x - target if framework == "numpy" else x.float() - target.float()
        terms = scale * difference * difference
        return terms if framework == "numpy" else terms.bfloat16()

    keywords = dict(framework=framework, dtypes="bf16", options="reduction=none")
    assert lockstep.check("mse", loss, "dtype=bf16,reduction=none", **keywords)
    failure_of("mse", functools.partial(loss, scale=1.25), "dtype=bf16,reduction=none", shrink_seconds=0, **keywords)


@pytest.mark.parametrize("framework", ["numpy", "torch"])
def test_strides_and_offsets_reach_the_function(framework):
    seen = []

    def loss(x, target):
        array = x if framework == "numpy" else x.detach().numpy()
        seen.append((array.flags.c_contiguous, array.ctypes.data % 16))
        return ((x - target) ** 2).mean()

    lockstep.check("mse", loss, ["strided=x", "offset=x"], framework=framework, declare="strided: all; offset: all")
    assert seen == [(True, 0), (False, 0), (True, 0), (True, 4)]


def test_a_fault_is_shrunk_and_its_line_fails_again():
    def loss(x, target):
        return F.mse_loss(torch.cat([x[:, :40], x[:, 40:].detach()], 1), target)

    record, text = failure_of("mse", loss, "N=7,C=100")
    assert record.shrunk.startswith("mse:N=1,C=41,")
    assert "gradient-mismatch" in text and "It needs C ≥ 41." in text
    call = next(line.strip() for line in text.splitlines() if "lockstep.check(" in line)
    with pytest.raises(lockstep.CheckFailed):
        eval(call, {"lockstep": lockstep, "loss": loss})


def test_an_exception_fails_its_case_alone_and_keeps_its_traceback():
    def loss(x, target):
        if len(x) > 2:
            raise RuntimeError("too many rows")
        return mse(x, target)

    result = lockstep.check("mse", loss, ["N=9", "N=2"], raises=False)
    assert [record.status for record in result.records] == ["fail", "pass"]
    assert not result and result.records[0].shrunk.startswith("mse:N=3,C=1,")
    assert 'raise RuntimeError("too many rows")' in str(result) and "Traceback" in str(result)
    assert "_runner.py" not in str(result)


@pytest.mark.parametrize(
    ("change", "kind", "words"),
    [
        (lambda y, h, c: (y, h), "missing-tensor", "c_n is missing: got 2 of the results y, h_n, c_n"),
        (lambda y, h, c: dict(y=y, hn=h, c_n=c), "missing-tensor", "h_n is missing: got y, hn, c_n"),
        (lambda y, h, c: (y, None, c), "missing-tensor", "h_n is None"),
        (lambda y, h, c: (y, h, c, c), "extra-tensor", "got 4 results, expected 3"),
        (lambda y, h, c: (y, h[None], c), "shape-mismatch", "h_n has the shape [1, 2, 3], expected [N, H] = [2, 3]"),
        (lambda y, h, c: (y, h, c.double()), "type-mismatch", "c_n has the type f64, expected f32"),
        (lambda y, h, c: (y, h, "c"), "type-mismatch", "c_n is a str, expected a torch tensor"),
    ],
)
def test_a_misfit_names_the_tensor_and_what_was_expected(change, kind, words):
    def cell(**tensors):
        y, (h, c) = lstm(**tensors)
        return change(y, h, c)

    record, text = failure_of("lstm", cell, "T=2,N=2,H=3", preset="pytorch", shrink_seconds=0)
    assert record.findings[0].kind == kind
    assert words in text


@pytest.mark.parametrize("framework", ["numpy", "torch"])
def test_a_changed_input_is_found(framework):
    def loss(x, target):
        target -= x.detach() if framework == "torch" else x
        return (target * target).mean()

    record, _ = failure_of("mse", loss, SMALL, framework=framework, backward=False, shrink_seconds=0)
    assert (record.findings[0].kind, record.findings[0].tensor) == ("input-modified", "target")


def test_garbage_is_no_leak_but_what_is_kept_is():
    kept = []

    def littering(x, target):
        cycle = [np.ones(4096)]
        cycle.append(cycle)
        return mse(x, target)

    def leaking(x, target):
        kept.append(x)
        return mse(x, target)

    assert lockstep.check("mse", littering, "calls=many")
    record, _ = failure_of("mse", leaking, "N=32,C=32,calls=many", shrink_seconds=0)
    assert record.findings[0].kind == "memory-growth"
    assert np.array_equal(kept[0], lockstep.generate_inputs("mse:N=32,C=32")["x"])


def test_what_was_not_judged_is_no_pass():
    def limited(x, target):
        raise lockstep.Unsupported("not today")

    for function, cases in [(mse, []), (mse, "dtype=f16"), (limited, SMALL)]:
        with pytest.raises(lockstep.NotChecked, match="Nothing passed"):
            lockstep.check("mse", function, cases, framework="numpy")
    with pytest.raises(lockstep.NotChecked, match="dtype=f16,seed=1 was asked for"):
        lockstep.check("mse", mse, [SMALL, "dtype=f16"])
    with pytest.raises(lockstep.NotChecked, match="gru was asked for"):
        lockstep.Checker(lockstep.Implementation("mse", mse)).cases(["mse", "gru"])
    with pytest.raises(lockstep.CheckFailed):
        lockstep.check("mse", mse, [SMALL, "dtype=f16"], strict=True)


def test_giving_up_on_most_cases_is_no_pass():
    def picky(x, target):
        if x.size > 20:
            raise lockstep.Unsupported("too large")
        return mse(x, target)

    with pytest.raises(lockstep.NotChecked, match="Too little was judged"):
        lockstep.check("mse", picky, 100)


@pytest.mark.parametrize(
    ("strict", "settings", "code"), [(True, "", 1), (False, "", 0), (False, "require = 'mse:dtype=f16'", 1)]
)
def test_the_verdict_is_the_commands(tmp_path, strict, settings, code):
    module = tmp_path / f"exits_{code}_{strict}.py"  # this process imports each
    module.write_text("def mse(x, target):\n    return ((x - target) ** 2).mean()\n")
    (tmp_path / "lockstep.toml").write_text(settings)
    backend = f"{module}:mse"
    command = [
        sys.executable,
        "-m",
        "lockstep",
        "run",
        "--backend",
        backend,
        "--op",
        "mse",
        "--cases",
        "20",
        "--jobs=1",
    ]
    done = subprocess.run(command + ["--strict"] * strict, cwd=tmp_path, capture_output=True, check=False)
    result = lockstep.check("mse", backend, 20, strict=strict, settings=tmp_path / "lockstep.toml", raises=False)
    assert result.exit_code == done.returncode == code


def test_a_short_run_takes_the_lines_that_a_checker_gives():
    with lockstep.Checker(lockstep.Implementation("mse", mse, dtypes="f32 f64")) as checker:
        lines = checker.cases(count=12)
    assert [record.line for record in lockstep.check("mse", mse, 12, dtypes="f32 f64").records] == lines
    assert all(key in " ".join(lines) for key in ("reduction=sum", "mode=eval", "dtype=f64"))


def test_a_suite_beside_given_lines_runs_too(tmp_path):
    (tmp_path / "mine.txt").write_text("mse:N=9")
    result = lockstep.check("mse", mse, SMALL, suite=tmp_path / "mine.txt")
    assert [record.line for record in result.records] == ["mse:N=3,C=5,seed=1", "mse:N=9,C=7,seed=1"]


def test_a_long_case_is_named_while_it_runs(monkeypatch):
    named = threading.Event()
    monkeypatch.setattr(sys, "stderr", SimpleNamespace(write=lambda text: "in mse:N=3,C=5" in text and named.set()))
    assert lockstep.check("mse", lambda x, target: named.wait(60) and mse(x, target), SMALL, shrink_seconds=0)
    assert named.is_set()


def test_the_function_runs_on_the_calling_thread_and_nothing_is_printed(capfd):
    threads = set()
    lockstep.check("mse", lambda x, target: threads.add(threading.current_thread()) or x.sum(), 3, raises=False)
    assert threads == {threading.current_thread()}
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(
    ("arguments", "keywords", "words"),
    [
        (("lsmt", lstm), {}, "Did you mean 'lstm'"),
        ((lstm, "lstm"), {}, "the operator comes first"),
        (("mse", 3), {}, "no function"),
        (("mse", None, 1), {"isolated": True}, "is None"),
        (("mse", mse, SMALL), {"seed": -1}, "`seed` is a whole number"),
        (("dropout", F.dropout), {}, "give 'torch'"),
        (("mse", mse, "l1:N=1"), {}, "a case of l1"),
        (("mse", mse, "N=0"), {}, "N"),
        (("mse", mse, 0), {}, "cases"),
        (("mse", mse), {"preset": "pytroch"}, "Did you mean 'pytorch'"),
        (("mse", mse), {"device": "tpu"}, "tpu"),
        (("mse", lambda x, target, reducton: 0), {}, "Did you mean 'reduction'"),
        (("lstm", lambda x, W, R, bx, br: 0), {}, "no parameter for h0, c0"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, keywords, words):
    with pytest.raises(lockstep.BadInput, match=words):
        lockstep.check(*arguments, **keywords)


def test_a_missing_card_is_not_a_pass():
    with pytest.raises(lockstep.NotChecked, match="no cuda:99"):
        lockstep.check("mse", F.mse_loss, SMALL, device="cuda:99")


def test_a_poisoned_context_ends_the_check_and_points_to_isolation(monkeypatch):
    def synchronize(device=None):
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "synchronize", synchronize)
    result = lockstep.check("mse", lambda x, target: torch.cuda.synchronize(), ["N=1", "N=2"], raises=False)
    assert result.exit_code == 1 and len(result.records) == 1 and "isolated=True" in str(result)


def test_a_backend_gives_each_case_to_the_first_that_takes_it(tmp_path):
    @lockstep.implementation("l1", dtypes="f64")
    def l1(x, target):
        return F.l1_loss(x, target)

    wrong = lockstep.Implementation("mse", lambda x, target: np.float32(0))
    backend = lockstep.Backend([lockstep.Implementation("mse", mse, options="N=..4"), wrong, l1])
    with lockstep.Checker(backend) as checker:
        assert {line.partition(":")[0] for line in checker.cases(count=8)} == {"mse", "l1"}
        records = [checker.run(line) for line in ["mse:N=4", "mse:N=5", "l1:dtype=f64", "nll"]]
    assert [record.status for record in records] == ["pass", "fail", "pass", "unsupported"]

    result = lockstep.Result(pickle.loads(pickle.dumps(records)))
    assert result.write(tmp_path) == tmp_path / "report.html"
    stored = [json.loads(line) for line in (tmp_path / "results.jsonl").read_text().splitlines()]
    assert [each["status"] for each in stored] == [record.status for record in records]
    assert stored[1]["tensors"][0]["plots"]
    assert result._repr_html_().startswith("<iframe") and "<script" not in result._repr_html_()


def test_a_known_failure_of_the_project_is_accepted(tmp_path):
    settings = tmp_path / "lockstep.toml"
    settings.write_text(
        'format = 1\n[[known]]\ncase = "mse:N=5"\ntensor = "loss"\nkind = "value-mismatch"\nreason = "five"\n'
    )

    def loss(x, target):
        return mse(x, target) * (2 if len(x) == 5 else 1)

    assert "1 known failure" in str(lockstep.check("mse", loss, ["N=4", "N=5"], settings=settings))


def test_the_users_inputs_replace_generated_ones(tmp_path):
    np.save(tmp_path / "x.npy", np.full((3, 5), 7, np.float32))
    seen = []
    lockstep.check("mse", lambda x, target: seen.append(x) or mse(x, target), SMALL, inputs=tmp_path)
    assert (seen[0] == 7).all()


@pytest.mark.parametrize("cases", ["mse", 3])
def test_the_users_inputs_are_judged_whole(tmp_path, cases):
    def short(x, target):
        return np.square(x - target)[:2999].sum() / np.float32(x.size)

    x = np.zeros((3000, 1), np.float32)
    x[-1] = 1000
    np.save(tmp_path / "x.npy", x)
    (tmp_path / "suite.txt").write_text("mse:N=2,C=1")
    record, _ = failure_of("mse", short, cases, inputs=tmp_path, suite=tmp_path / "suite.txt", shrink_seconds=0)
    assert record.line.startswith("mse:N=3000,C=1,")


def test_a_dump_is_never_overwritten(tmp_path):
    checker = lockstep.Checker(mse)
    checker.run("mse", dump=tmp_path)
    assert np.array_equal(np.load(tmp_path / "inputs/x.npy"), lockstep.generate_inputs("mse")["x"])
    with pytest.raises(lockstep.BadInput, match="already holds"):
        checker.run("mse", dump=tmp_path)


def test_the_manuals_examples_pass():
    text = (Path(__file__).parents[2] / "docs/python.md").read_text()
    examples = re.findall(r"^```python\n(.*?)^```", text, re.M | re.S)
    assert examples
    for example in examples:
        exec(example, {})


def test_ctrl_c_in_the_function_is_not_a_failed_case():
    def interrupted(x, target):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        lockstep.check("mse", interrupted, SMALL)
    assert lockstep.check("mse", mse, SMALL)


def test_ctrl_c_ends_a_long_reference_run():
    """The whole of it would take minutes of processor time."""
    inputs = lockstep.generate_inputs("lstm:T=1,N=16,C=1,H=1024")
    inputs = {"x": np.ones((2000, 16, 1), np.float32)} | {name: inputs[name] for name in ("W", "R")}
    y = np.zeros((2000, 16, 1024), np.float32)
    start = time.process_time()

    def press():
        while time.process_time() < start + 2:
            time.sleep(0.05)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=press, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        lockstep.assert_conforms("lstm", inputs, {"y": y})
    assert time.process_time() < start + 10


def picked(x, target):
    return -x.gather(1, target[:, None]).mean()


def test_a_loss_that_ignores_no_target_is_told_how_to_say_so():
    assert "options='targets=random|same'" in failure_of("nll", picked, 15, shrink_seconds=0)[1]
    assert lockstep.check("nll", picked, 15, options="targets=random|same")


def test_pytorchs_own_signatures_are_called_as_pytorch_means_them():
    assert lockstep.check("ctc", F.ctc_loss, ["T=9,N=2,K=4,S=2", "blank=1", "blank=-1"], strict=True)
    assert lockstep.check("log-softmax", F.log_softmax, "N=3,K=5")
    assert lockstep.check("layer-norm", F.layer_norm, ["C=7", "scale=0", "bias=0", "epsilon=0.1"], strict=True)
    assert lockstep.check("embedding", F.embedding, "T=3,N=2")
    with pytest.raises(lockstep.BadInput, match="Give the class LSTM"):
        lockstep.check("lstm", torch.nn.LSTM(2, 3), 1)


@pytest.mark.parametrize("dtype", ["f32", "f64"])
def test_a_maximum_that_starts_from_zero_is_found_in_wide_rows(dtype):
    def log_softmax(floor):
        def run(x):
            shifted = x - x.max(-1, keepdims=True, initial=floor)
            with np.errstate(divide="ignore"):
                return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))

        return run

    line, settings = f"K=300,dtype={dtype},values=sunken", {"framework": "numpy", "dtypes": dtype}
    assert lockstep.check("log-softmax", log_softmax(-np.inf), line, strict=True, **settings)
    assert failure_of("log-softmax", log_softmax(0), line, shrink_seconds=0, **settings)


@pytest.mark.parametrize("dtype", ["f32", "f64"])
def test_a_maximum_that_misses_one_warp_is_found_in_peaked_rows(dtype):
    def log_softmax(missed):
        def run(x):
            shifted = x - np.delete(x, missed, -1).max(-1, keepdims=True)
            with np.errstate(over="ignore"):
                return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))

        return run

    line, settings = f"N=64,K=300,dtype={dtype},values=peaked", {"framework": "numpy", "dtypes": dtype}
    assert lockstep.check("log-softmax", log_softmax(slice(0)), line, strict=True, **settings)
    assert failure_of("log-softmax", log_softmax(slice(32, 64)), line, shrink_seconds=0, **settings)


def test_a_bce_that_loses_small_probabilities_is_found():
    def bce(chance_of):
        def run(x, target):
            return -(target * np.log(chance_of(x) + 1e-12) + (1 - target) * np.log(1 - x + 1e-12))

        return run

    line = "guard=epsilon,reduction=none,values=confident"
    settings = {"framework": "numpy", "dtypes": "f32", "options": "guard=epsilon reduction=none"}
    assert lockstep.check("bce", bce(lambda x: x), line, strict=True, **settings)
    assert failure_of("bce", bce(lambda x: 1 - (1 - x)), line, shrink_seconds=0, **settings)


def test_the_signature_of_pytorchs_rms_norm_is_known():
    def rms_norm(input, normalized_shape, weight=None, eps=None):  # which Debian's PyTorch lacks
        assert normalized_shape == input.shape[1:]
        y = input * torch.rsqrt((input * input).mean(-1, keepdim=True) + eps)
        return y if weight is None else y * weight

    assert lockstep.check("rms-norm", rms_norm, ["C=7", "scale=0", "epsilon=0.1"], strict=True)


def test_a_fault_behind_pytorchs_signature_is_found():
    def layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-5):
        return F.layer_norm(input, normalized_shape, weight, bias)

    assert "epsilon=" in failure_of("layer-norm", layer_norm, 20, shrink_seconds=0)[0].line


def test_eager_code_in_a_half_type_is_told_what_to_declare():
    def norm(x, gamma, beta):
        centred = x - x.mean(-1, keepdim=True)
        return centred / torch.sqrt((centred * centred).mean(-1, keepdim=True) + 1e-5) * gamma + beta

    lines = ["N=3,C=4,dtype=bf16,values=offset,seed=64497", "N=3,C=4,dtype=bf16"]
    _, text = failure_of("layer-norm", norm, lines, dtypes="bf16", shrink_seconds=0)
    assert "declare='bf16.arithmetic: bf16'" in text
    declared = lockstep.check("layer-norm", norm, lines, dtypes="bf16", declare="bf16.arithmetic: bf16", raises=False)
    assert [record.status for record in declared.records] == ["undecided", "pass"]
