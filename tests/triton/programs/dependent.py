"""A kernel that may begin before the PyTorch operator ahead of it has ended."""

import os

import torch
import triton
import triton.language as tl


@triton.jit
def double(x, y, WAITS: tl.constexpr):
    if WAITS:
        tl.extra.cuda.gdc_wait()
    tl.store(y + tl.arange(0, 128), 2 * tl.load(x + tl.arange(0, 128)))  # <- early


def test_after_an_operator():
    x, y = torch.ones(128, device="cuda"), torch.empty(128, device="cuda")
    x.add_(1)
    double[(1,)](x, y, "LACKS_WAIT" not in os.environ, launch_pdl=True)
    assert y.tolist() == [4] * 128


def test_a_copy_is_not_overlapped():
    x, y = torch.empty(128, device="cuda"), torch.empty(128, device="cuda")
    x.copy_(torch.ones_like(x))
    double[(1,)](x, y, False, launch_pdl=True)
    assert y.tolist() == [2] * 128
