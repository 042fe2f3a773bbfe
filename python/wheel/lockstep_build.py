"""The build backend: scikit-build-core, with NVIDIA's compiler where there is none, and a plain word on failure."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scikit_build_core import build as scikit
from scikit_build_core.build import build_sdist, get_requires_for_build_sdist, prepare_metadata_for_build_wheel

__all__ = [
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_wheel",
]

ROOT = Path(__file__).parents[2]
Settings = dict[str, Any] | None


def needs_nvcc(settings: Settings) -> bool:
    is_built = "cmake.define.LOCKSTEP_BUILT" in (settings or {})
    return not is_built and not shutil.which(os.environ.get("CUDACXX") or "nvcc")


def get_requires_for_build_wheel(config_settings: Settings = None) -> list[str]:
    requirements: list[str] = scikit.get_requires_for_build_wheel(config_settings)
    if needs_nvcc(config_settings):
        requirements += re.findall(r"^cuda_wheels=\((.*?)\)", (ROOT / "ci/setup").read_text(), re.M | re.S)[0].split()
    return requirements


def link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


@contextlib.contextmanager
def nvcc_from_wheels() -> Iterator[None]:
    """Wheels cannot hold the links that nvcc and the linker look for, so those are added to a copy."""
    found = [nvcc.parents[1] for folder in sys.path for nvcc in Path(folder).glob("nvidia/cu13/bin/nvcc")]
    if not found:
        sys.exit("There is no nvcc. Put it on the PATH or in CUDACXX, or leave out --no-build-isolation to get one.")
    with tempfile.TemporaryDirectory() as folder:
        toolkit = shutil.copytree(found[0], Path(folder, "cuda"), copy_function=link_or_copy)
        (toolkit / "lib64").symlink_to("lib")
        for library in list(toolkit.glob("lib/*.so.*")):
            with contextlib.suppress(FileExistsError):
                library.with_name(library.name.partition(".so.")[0] + ".so").symlink_to(library.name)
        os.environ["CUDACXX"] = str(toolkit / "bin/nvcc")
        yield


def is_installed(package: str) -> bool:
    query = ["dpkg-query", "-W", "-f", "${db:Status-Status}", package]
    return subprocess.run(query, capture_output=True, text=True).stdout == "installed"


def what_is_missing() -> str:
    lines = (ROOT / "ci/packages.txt").read_text().splitlines()
    packages = [name for line in lines if line.startswith("build:") for name in line.split()[1:]]
    packages = [name for name in packages if name not in ("cmake", "ninja-build")]  # pip brings those
    if not shutil.which("dpkg-query"):
        return f"The build needs the equivalents of these Debian packages: {' '.join(packages)}"
    missing = [name for name in packages if not is_installed(name)]
    return f"The build needs packages that are missing. Run: apt-get install {' '.join(missing)}" if missing else ""


def build_wheel(wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None) -> str:
    try:
        with nvcc_from_wheels() if needs_nvcc(config_settings) else contextlib.nullcontext():
            return str(scikit.build_wheel(wheel_directory, config_settings, metadata_directory))
    except (Exception, SystemExit):
        if advice := what_is_missing():
            print(f"\n{advice}\n", file=sys.stderr)
        raise
