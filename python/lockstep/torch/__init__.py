"""PyTorch's own modules and functions as the backend `torch`, and modules of your own with their interface.

docs/pytorch.md is the manual.
"""

from lockstep.torch.adapters import backend, module_backend

__all__ = ["backend", "module_backend"]
