"""The layers and the language model against PyTorch in float64, over random options and every kind of data."""

import math

import pytest
import torch
import torch.nn.functional as F
from bridge import Case, assert_same, operators, random_cases
from pytorch import assert_matches_pytorch


def linear(t, o):
    return {"y": F.linear(t["x"], t["weight"].T if o["weight_layout"] == "in-out" else t["weight"], t.get("bias"))}


def embedding(t, o):
    padding = int(o["padding_index"]) if o["padding_index"] != "-1" else None
    # max_norm writes to the table.
    y = F.embedding(
        t["ids"], t["weight"].clone(), padding, float(o["max_norm"]) or None, 2, o["scale_by_frequency"] == "1"
    )
    if padding is not None and o["padding_row"] == "zero":
        y = y * (t["ids"] != padding)[..., None]
    return {"y": y}


def convolve(x, weight, bias, stride=1):
    kernel = weight.unflatten(1, (-1, x.shape[2])).transpose(1, 2)
    return F.conv1d(x.transpose(1, 2), kernel, bias, stride).transpose(1, 2)


def temporal_conv(t, o):
    return {"y": convolve(t["x"], t["weight"], t.get("bias"), int(o["stride"]))}


def temporal_max_pool(t, o):
    width, stride = int(o["width"]) or int(o["T"]), int(o["stride"])
    windows = t["x"].unfold(1, width, stride)
    starts = torch.arange(windows.shape[1])[:, None] * stride
    if o["ties"] == "shared":
        return {"y": windows.amax(-1)}
    if o["ties"] == "last":  # mirrored, the first NaN is the last
        y, taps = windows.flip(-1).max(-1)
        taps = width - 1 - taps
    elif o["nan"] == "first":
        y, taps = windows.max(-1)
    else:
        y, frames = (part.transpose(1, 2) for part in F.max_pool1d_with_indices(t["x"].transpose(1, 2), width, stride))
        taps = frames - starts
    return {"y": y, "indices": taps if o["index_from"] == "window" else taps + starts}


def max_unpool(t, o):
    if o["duplicates"] == "sum":
        return {"y": torch.zeros_like(t["dy"]).scatter_add(1, t["indices"], t["x"])}
    x, indices = (t[name].transpose(1, 2).contiguous() for name in ["x", "indices"])
    return {"y": F.max_unpool1d(x, indices, int(o["width"]), int(o["stride"])).transpose(1, 2)}


def highway_of(t, prefix, x, offset):
    gate = torch.sigmoid(F.linear(x, t[prefix + "gate_weight"], t[prefix + "gate_bias"]) + offset)
    return torch.lerp(x, F.relu(F.linear(x, t[prefix + "weight"], t[prefix + "bias"])), gate)


def highway(t, o):
    return {"y": highway_of(t, "", t["x"], float(o["gate_offset"]))}


def prelu(t, o):
    return {"y": F.prelu(t["x"], t["slope"])}


def log_softmax(t, o):
    return {"y": F.log_softmax(t["x"], -1)}


def layer_norm(t, o):
    return {"y": F.layer_norm(t["x"], t["x"].shape[1:], t.get("gamma"), t.get("beta"), float(o["epsilon"]))}


LAYERS = {
    "linear": (linear, [{}]),
    "embedding": (embedding, [{}]),
    "temporal-conv": (temporal_conv, [{}]),
    "temporal-max-pool": (
        temporal_max_pool,
        [
            {"ties": ["first"], "nan": ["last", "first"]},
            {"ties": ["last"], "nan": ["last"]},
            {"ties": ["shared"], "values": ["normal", "ties", "neginf"]},  # amax's gradient of NaN is 0/0
        ],
    ),
    "max-unpool": (max_unpool, [{}]),
    "highway": (highway, [{}]),
    "prelu": (prelu, [{}]),
    "log-softmax": (log_softmax, [{}]),
    "layer-norm": (layer_norm, [{}]),
}


def test_every_layer_has_an_oracle():
    assert set(operators("layer")) == {*LAYERS, "dropout"}


@pytest.mark.parametrize("op", LAYERS)
def test_layer_matches_pytorch(op):
    formula, families = LAYERS[op]
    for limits in families:
        for case in random_cases(op, 100, **limits):
            assert_matches_pytorch(case, formula)


def test_dropout_matches_pytorch_with_its_own_mask():
    for case in random_cases(
        "dropout", 60, scaling=["train"], masks=[Case("dropout").options["masks"]], mode=["train", "eval"]
    ):

        def drop(x, options):
            torch.manual_seed(0)
            return F.dropout(x, float(options["dropout"]), training=options["mode"] == "train")

        if "mask" in case.inputs:
            case.inputs["mask"] = (
                (drop(torch.ones(case.inputs["x"].shape).double(), case.options) != 0).double().numpy()
            )
        assert_matches_pytorch(case, lambda t, o: {"y": drop(t["x"], o)})


@pytest.mark.parametrize(("mode", "expected"), [("train", [[[4, 0]]]), ("eval", [[[3, 6]]])])
def test_dropout_may_scale_in_eval(mode, expected):
    case = Case("dropout", T=1, N=1, C=2, dropout=0.25, scaling="eval", mode=mode)
    case.inputs["x"] = [[[4, 8]]]
    if mode == "train":
        case.inputs["mask"] = [[[1, 0]]]
    assert_same(case, {"y": expected})


def test_pooling_may_skip_nan():
    case = Case("temporal-max-pool", T=4, N=1, C=1, width=0, nan="skipped")
    case.inputs.update(x=[[[math.nan], [-2], [math.nan], [-3]]], dy=[[[5]]])
    assert_same(case, {"y": [[[-2]]], "indices": [[[1]]], "dx": [[[0], [5], [0], [0]]]})


def encode(t, o, stages):
    stages["embedded"] = F.embedding(t["characters"], t["table"])
    words = stages["embedded"].flatten(0, 1)
    convs = [f"conv{width}" for width in range(1, int(o["widths"]) + 1)]
    for name in convs:
        stages[name] = convolve(words, t[f"{name}_weight"], t[f"{name}_bias"]).tanh().unflatten(0, t["target"].shape)
    x = stages["pooled"] = torch.cat([stages[name].max(2).values for name in convs], -1)
    for layer in range(1, int(o["highways"]) + 1):
        stages[f"highway{layer}_sums"] = F.linear(x, t[f"highway{layer}_weight"], t[f"highway{layer}_bias"])
        x = stages[f"highway{layer}"] = highway_of(t, f"highway{layer}_", x, -2)
    return x


def char_cnn_lm(t, o):
    stages = {}
    x = encode(t, o, stages) if o["encoder"] == "cnn" else t["x"]
    layers, kept = int(o["layers"]), 1 - float(o["dropout"])
    for layer in range(layers):
        suffix = f"_l{layer}" if layer > 0 else ""
        w, r, bx, br, h, c = (t[f"lstm_{name}{suffix}"] for name in ["W", "R", "bx", "br", "h0", "c0"])
        if f"lstm_dropout_mask{suffix}" in t:
            x = x * t[f"lstm_dropout_mask{suffix}"] / kept
        states = [(h, c)]
        for step in x:
            states.append(torch.lstm_cell(step, states[-1], w.T, r.T, bx, br))
        x, stages[f"lstm_c_history{suffix}"] = (torch.stack(history) for history in zip(*states[1:], strict=True))
        stages["lstm_y" if layer == layers - 1 else f"lstm_y_l{layer}"] = x
    if "output_mask" in t:
        x = stages["dropped"] = x * t["output_mask"] / kept
    logits = stages["logits"] = F.linear(x, t["output_weight"], t["output_bias"])
    return stages | {
        "log_probs": F.log_softmax(logits, -1),
        "error": (logits.argmax(-1) != t["target"]).double(),
        "loss": F.cross_entropy(logits.flatten(0, 1), t["target"].flatten()),
    }


def test_every_stage_of_the_language_model_matches_pytorch():
    for case in random_cases("char-cnn-lm", 40, masks=[Case("char-cnn-lm").options["masks"]]):
        assert_matches_pytorch(case, char_cnn_lm)
