# The gate split over four jobs, and merged into one report. Make `report` the required check.
# Copy it to .github/workflows/, with Lockstep as the submodule third_party/lockstep.
name: Kernels
on: [push, pull_request]
permissions:
  contents: read

jobs:
  shard:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - uses: ./third_party/lockstep
        with:
          build: cmake -S . -B build && cmake --build build
          shard: ${{ matrix.shard }}/${{ strategy.job-total }}
          artifact: lockstep-shard-${{ matrix.shard }}

  report:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - uses: actions/download-artifact@v4
        with:
          pattern: lockstep-shard-*
          path: shards
      - uses: ./third_party/lockstep
        with:
          merge: shards
