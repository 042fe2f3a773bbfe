# shellcheck shell=bash
# What the scripts in this folder share. They all run from the root of the checkout.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

say() { printf '==> %s\n' "$*"; }

stop() {
  printf '%s\n' "$*" >&2
  exit 3
}

# The nvcc to build with, or nothing: the one named by CUDACXX, on the PATH, or brought by ci/setup.
find_nvcc() {
  command -v "${CUDACXX:-nvcc}" || command -v "$PWD/build/cuda/bin/nvcc" || true
}

# configure PRESET [CMAKE_ARGUMENT...]
configure() {
  local preset=$1 folder=build-$1 log
  shift
  [[ $preset != release ]] || folder=build
  say "Configuring the $preset build"
  # CMake would otherwise remember that it once found no nvcc.
  if grep -qs '^CMAKE_CUDA_COMPILER:.*NOTFOUND' "$folder/CMakeCache.txt"; then set -- -U CMAKE_CUDA_COMPILER "$@"; fi
  log=$(CUDACXX=$(find_nvcc) cmake --preset "$preset" "$@" 2>&1) || stop "$log"
}
