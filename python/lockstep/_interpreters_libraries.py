"""Loads the interpreter's own libcrypto, libz and libbz2 before the core can bring a wheel's copies.

A process has one library of each name. Were an older copy of ours the first, `import ssl` could fail later.
"""

import contextlib
import importlib

for name in ("hashlib", "zlib", "bz2"):
    with contextlib.suppress(ImportError):
        importlib.import_module(name)
