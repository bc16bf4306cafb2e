# Sweeps every operator on self-hosted runners, two shards a device, and merges one table.
# Each runner has the label cuda or npu, and a Python with its vendor's torch.
name: Operator sweep

on:
  workflow_dispatch:
  schedule:
    - cron: "0 3 * * 1"

permissions:
  contents: read

env:
  OPCHECK_SOURCE: git+https://github.com/OWNER/opcheck@COMMIT # where you got opcheck from

jobs:
  sweep:
    strategy:
      fail-fast: false
      matrix:
        device: [cuda, npu]
        shard: [1, 2]
    runs-on: [self-hosted, "${{ matrix.device }}"]
    steps:
      - run: pip install "$OPCHECK_SOURCE"
      - run: >
          opcheck run --matrix all --backward --device ${{ matrix.device }} --measured-only
          --shard ${{ matrix.shard }}/2 --output ${{ matrix.device }}-${{ matrix.shard }}.json
      - uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.device }}-${{ matrix.shard }}
          path: ${{ matrix.device }}-${{ matrix.shard }}.json

  merge:
    needs: sweep
    if: ${{ !cancelled() }} # the table names any missing shard
    runs-on: ubuntu-latest
    steps:
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: shards
          merge-multiple: true
      - run: pip install "$OPCHECK_SOURCE"
      - run: opcheck render shards/*.json --output support.json --output support.html --output support.md
      - run: opcheck render support.json --matrix basics --format markdown >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        with:
          name: support
          path: support.*
