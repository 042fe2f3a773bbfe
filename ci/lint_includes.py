"""Checks that includes run one way between the project's parts. Usage: lint_includes.py FILE..."""

import re
import sys
from pathlib import Path

# The first prefix that matches a file gives the parts that it may include from. Others may include anything.
MAY_INCLUDE = {
    "support/": ("support/",),
    "reference/": ("support/", "reference/"),
    "cases/": ("support/", "reference/", "cases/"),
    "reports/": ("support/", "reports/"),
    "gpu/include/": (),
    "gpu/virtual/": ("support/", "gpu/virtual/"),
    "gpu/cuda/": ("gpu/cuda/",),
    "gpu/cudnn/": ("gpu/cudnn/",),
    "gpu/opencl/": ("gpu/opencl/",),
}
INCLUDE = re.compile(r'^\s*#\s*include\s+["<]((?:support|reference|cases|reports|gpu|harness|\.\.)/[^">]+)')


def violations(path: str) -> list[str]:
    allowed = next((parts for prefix, parts in MAY_INCLUDE.items() if path.startswith(prefix)), None)
    # A test may drive its part through the rest of the product.
    if allowed is None or path.endswith(("_test.cpp", "_bench.cpp")):
        return []
    return [
        f"{path}:{number}: must not include {match[1]}"
        for number, line in enumerate(Path(path).read_text(encoding="utf-8").splitlines(), 1)
        if (match := INCLUDE.match(line)) and not match[1].startswith(allowed)
    ]


if __name__ == "__main__":
    found = [violation for path in sys.argv[1:] for violation in violations(path)]
    sys.exit("\n".join(found) or None)
