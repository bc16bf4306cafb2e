# Fails a pull request at the lines that an Ascend NPU would refuse. It needs no GPU and no NPU.
# Set the repository variable OPCHECK_SOURCE to where opcheck comes from: git+URL@COMMIT.
name: NPU gate

on: [pull_request]

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install
        env:
          OPCHECK_SOURCE: ${{ vars.OPCHECK_SOURCE }}
        run: pip install -r requirements.txt "$OPCHECK_SOURCE"
      - name: Gate
        run: >
          opcheck gate train.py --target atlas-a2 --max-seconds 120
          --format github --output gate.md --output gate.sarif --output gate.xml
      - name: Summarise
        if: ${{ !cancelled() && hashFiles('gate.md') != '' }}
        run: cat gate.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: gate
          path: gate.*
