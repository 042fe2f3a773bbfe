"""PyTorch's losses, under the names of Lockstep's tensors and options."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional


def l1(x: Tensor, target: Tensor, reduction: str) -> Tensor:
    return functional.l1_loss(x, target, reduction=reduction)


def l1_cost(x: Tensor) -> Tensor:
    return functional.l1_loss(x, torch.zeros_like(x), reduction="sum")


def mse(x: Tensor, target: Tensor, reduction: str) -> Tensor:
    return functional.mse_loss(x, target, reduction=reduction)


def smooth_l1(x: Tensor, target: Tensor, reduction: str, beta: float, huber: bool) -> Tensor:
    if huber:
        return functional.huber_loss(x, target, reduction=reduction, delta=beta)
    if beta == 0:  # as PyTorch itself does from version 2
        return l1(x, target, reduction)
    return functional.smooth_l1_loss(x, target, reduction=reduction, beta=beta)


def bce(x: Tensor, target: Tensor, reduction: str, weight: Tensor | None = None) -> Tensor:
    return functional.binary_cross_entropy(x, target, weight, reduction=reduction)


def bce_logits(
    x: Tensor, target: Tensor, reduction: str, weight: Tensor | None = None, positive_weight: Tensor | None = None
) -> Tensor:
    return functional.binary_cross_entropy_with_logits(
        x, target, weight, reduction=reduction, pos_weight=positive_weight
    )


def kl_div(x: Tensor, target: Tensor, reduction: str, log_target: bool) -> Tensor:
    if reduction == "mean":  # the same, without a warning that batchmean may have been meant
        return functional.kl_div(x, target, reduction="none", log_target=log_target).mean()
    return functional.kl_div(x, target, reduction=reduction, log_target=log_target)


def margin(x: Tensor, target: Tensor, reduction: str, margin: float) -> Tensor:
    return functional.margin_ranking_loss(x, torch.zeros_like(x), target, margin=margin, reduction=reduction)


def soft_margin(x: Tensor, target: Tensor, reduction: str) -> Tensor:
    return functional.soft_margin_loss(x, target, reduction=reduction)


def multi_margin(
    x: Tensor, target: Tensor, reduction: str, power: int, margin: float, weight: Tensor | None = None
) -> Tensor:
    return functional.multi_margin_loss(x, target, power, margin, weight, reduction=reduction)


def multilabel_margin(x: Tensor, target: Tensor, reduction: str) -> Tensor:
    return functional.multilabel_margin_loss(x, target, reduction=reduction)


def nll(x: Tensor, target: Tensor, reduction: str, ignore_index: int, weight: Tensor | None = None) -> Tensor:
    return functional.nll_loss(x, target, weight, ignore_index=ignore_index, reduction=reduction)


def cross_entropy(
    x: Tensor,
    target: Tensor,
    reduction: str,
    ignore_index: int,
    smoothing: float,
    soft_targets: bool,
    weight: Tensor | None = None,
) -> Tensor:
    ignored = {} if soft_targets else {"ignore_index": ignore_index}
    return functional.cross_entropy(x, target, weight, reduction=reduction, label_smoothing=smoothing, **ignored)


def ctc(
    x: Tensor,
    target: Tensor,
    lengths: Tensor,
    target_lengths: Tensor,
    reduction: str,
    input: str,
    blank: int,
    zero_infinity: bool,
) -> Tensor:
    log_probs = functional.log_softmax(x, -1) if input == "logits" else x
    return functional.ctc_loss(
        log_probs, target, lengths, target_lengths, blank % x.shape[-1], reduction, zero_infinity
    )


CRITERIA: dict[str, Callable[..., Tensor]] = {
    "l1": l1,
    "l1-cost": l1_cost,
    "mse": mse,
    "smooth-l1": smooth_l1,
    "bce": bce,
    "bce-logits": bce_logits,
    "kl-div": kl_div,
    "margin": margin,
    "soft-margin": soft_margin,
    "multi-margin": multi_margin,
    "multilabel-margin": multilabel_margin,
    "nll": nll,
    "spatial-nll": nll,
    "cross-entropy": cross_entropy,
    "ctc": ctc,
}
