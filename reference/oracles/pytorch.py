"""Runs a case through a PyTorch function and its autograd."""

from collections.abc import Callable

import torch
from bridge import Case, assert_same

TorchTensors = dict[str, torch.Tensor]
# From the case's inputs and options to every one of its outputs.
Formula = Callable[[TorchTensors, dict[str, str]], TorchTensors]

torch.set_num_threads(1)


def assert_matches_pytorch(case: Case, formula: Formula) -> None:
    """Compares every output and every gradient that the reference has."""
    results = case.evaluate()
    inputs = {name: torch.tensor(values, requires_grad=f"d{name}" in results) for name, values in case.inputs.items()}
    expected = formula(inputs, case.options)

    leaves = {f"d{name}": tensor for name, tensor in inputs.items() if tensor.requires_grad}
    if leaves:
        sources = [name for name in expected if f"d{name}" in inputs]
        gradients = torch.autograd.grad(
            [expected[name] for name in sources],
            list(leaves.values()),
            [inputs[f"d{name}"] for name in sources],
            allow_unused=True,
        )
        for (name, leaf), gradient in zip(leaves.items(), gradients, strict=True):
            expected[name] = torch.zeros_like(leaf) if gradient is None else gradient

    if expected.keys() != results.keys():
        raise AssertionError(f"{case.line} has {sorted(results)}, and the formula {sorted(expected)}")
    assert_same(case, {name: tensor.detach().numpy() for name, tensor in expected.items()})
