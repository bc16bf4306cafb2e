# Fails a pull request at the lines that an Ascend NPU would refuse. It needs no GPU and no NPU.
# It reads no secret and no repository variable, so it also works for pull requests from forks.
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
      - run: pip install -r requirements.txt
      - uses: OWNER/opcheck@COMMIT # the repository that you got opcheck from, and one of its commits
        with:
          program: train.py --steps 2
          target: 910B
          options: --max-seconds 120
