"""Dropout that draws its mask with tl.rand. With 13 steps, its Philox lacks three rounds."""

import torch
import triton
import triton.language as tl

import lockstep


@triton.jit
def draw(words, mask, count, rate, ROUNDS: tl.constexpr):
    seed = tl.load(words).to(tl.uint32).to(tl.uint64) | tl.load(words + 1).to(tl.uint64) << 32
    i = tl.program_id(0) * 128 + tl.arange(0, 128)
    tl.store(mask + i, (tl.rand(seed + 3, i, ROUNDS) > rate).to(tl.float32), i < count)


@lockstep.implementation("dropout", device="virtual", options="dropout masks=drawn", declare="generator: triton")
def dropout(x, mask_seed, dropout):
    mask = torch.empty_like(x)
    draw[(triton.cdiv(x.numel(), 128),)](mask_seed, mask, x.numel(), dropout, 7 if len(x) == 13 else 10)
    return {"y": x * mask / (1 - dropout), "mask": mask}
