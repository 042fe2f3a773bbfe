"""PyTorch's layers, under the names of Lockstep's tensors and options. Its convolutions and pools take [N,C,T]."""

import random

import torch
from torch import Tensor
from torch.nn import functional


def linear(x: Tensor, weight: Tensor, weight_layout: str, bias: Tensor | None = None) -> Tensor:
    return functional.linear(x, weight.T if weight_layout == "in-out" else weight, bias)


def embedding(ids: Tensor, weight: Tensor, padding_index: int, scale_by_frequency: bool, max_norm: float) -> Tensor:
    table = weight.clone() if max_norm else weight  # max_norm writes to the table
    padding = None if padding_index == -1 else padding_index
    return functional.embedding(ids, table, padding, max_norm or None, 2, scale_by_frequency)


def temporal_conv(x: Tensor, weight: Tensor, width: int, stride: int, bias: Tensor | None = None) -> Tensor:
    kernel = weight.unflatten(1, (width, x.shape[2])).transpose(1, 2)
    return functional.conv1d(x.transpose(1, 2), kernel, bias, stride).transpose(1, 2)


def temporal_max_pool(x: Tensor, width: int, stride: int) -> tuple[Tensor, Tensor]:
    y, indices = functional.max_pool1d(x.transpose(1, 2), width or x.shape[1], stride, return_indices=True)
    return y.transpose(1, 2), indices.transpose(1, 2)


def max_over_time(x: Tensor) -> tuple[Tensor, Tensor]:
    y, indices = x.max(1, keepdim=True)
    return y, indices


def max_unpool(x: Tensor, indices: Tensor, width: int, stride: int) -> Tensor:
    return functional.max_unpool1d(x.transpose(1, 2), indices.transpose(1, 2), width, stride).transpose(1, 2)


def prelu(x: Tensor, slope: Tensor) -> Tensor:
    return functional.prelu(x, slope)


def log_softmax(x: Tensor) -> Tensor:
    return functional.log_softmax(x, -1)


def layer_norm(x: Tensor, epsilon: float, gamma: Tensor | None = None, beta: Tensor | None = None) -> Tensor:
    return functional.layer_norm(x, x.shape[1:], gamma, beta, epsilon)


def dropout(x: Tensor, dropout: float, training: bool, mask_seed: Tensor | None = None) -> dict[str, Tensor]:
    """PyTorch does not return its mask, but draws the same one for ones that lie in memory as x does."""
    if mask_seed is None:
        return {"y": functional.dropout(x, dropout, training)}
    seed = random.Random(str(mask_seed.tolist())).getrandbits(63)  # the CPU's generator reads only 32 bits of a seed
    generator = torch.cuda.default_generators[x.device.index] if x.is_cuda else torch.default_generator

    def dropped(tensor: Tensor) -> Tensor:
        with torch.random.fork_rng([x.device] if x.is_cuda else []):
            generator.manual_seed(seed)
            return functional.dropout(tensor, dropout, training)

    extent = 1 + sum((size - 1) * stride for size, stride in zip(x.shape, x.stride(), strict=True))
    ones = x.new_ones(x.storage_offset() + extent).as_strided(x.shape, x.stride(), x.storage_offset())
    return {"y": dropped(x), "mask": (dropped(ones) != 0).to(x.dtype)}
