# A sweep split over the jobs of a GitHub Actions matrix. It expects flapsim's source in
# tools/flapsim (as a submodule, say) and the scenario in scenarios/.
name: Sweep
on: workflow_dispatch
permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with: { submodules: true }
      - run: cargo install --locked --path tools/flapsim --root .
      - uses: actions/upload-artifact@v7
        with: { name: flapsim, path: bin/flapsim }

  shard:
    needs: build
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/download-artifact@v8
        with: { name: flapsim, path: bin }
      - env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        run: |
          chmod +x bin/flapsim
          bin/flapsim sweep scenarios/bad-switch.yaml --shard "$SHARD" --out shards \
            --vary blacklist.tolerance_count=1..5 --vary blacklist.resume_time=5m..160m:x2
      - uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.shard }}
          path: shards

  merge:
    needs: shard
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v8
        with: { name: flapsim, path: bin }
      - uses: actions/download-artifact@v8
        with: { pattern: shard-*, merge-multiple: true, path: shards }
      - run: chmod +x bin/flapsim && bin/flapsim merge shards --out results
      - uses: actions/upload-artifact@v7
        with: { name: sweep, path: results }
