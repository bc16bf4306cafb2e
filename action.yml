name: opcheck gate
description: Find the lines of a PyTorch program that an Ascend NPU would refuse. It needs no GPU and no NPU.

inputs:
  program:
    description: >-
      What to gate: a script or a command with its arguments, or a folder to read without running it.
      Quotes work as in a shell, but nothing is expanded.
    default: .
  target:
    description: One or more targets, such as `910B,ascend-950`. It may be left out if pyproject.toml names them.
    default: ""
  options:
    description: More options of `opcheck gate`, such as `--max-seconds 120 --output gate.sarif`.
    default: ""

runs:
  using: composite
  steps:
    - name: Install opcheck
      shell: bash
      run: python -m pip install --quiet "$GITHUB_ACTION_PATH"
    - name: Gate
      shell: bash
      # The inputs reach the script as variables, so their text is never run.
      env:
        PROGRAM: ${{ inputs.program }}
        TARGET: ${{ inputs.target }}
        OPTIONS: ${{ inputs.options }}
      run: |
        python -I - <<'END'
        import os, pathlib, shlex, subprocess, sys, tempfile

        with tempfile.TemporaryDirectory() as folder:
            summary = pathlib.Path(folder, "gate.md")
            target = ["--target", os.environ["TARGET"]] if os.environ["TARGET"] else []
            options = ["--format", "github", "--output", summary, *target, *shlex.split(os.environ["OPTIONS"])]
            gate = ["opcheck", "gate", *options, "--", *shlex.split(os.environ["PROGRAM"])]
            code = subprocess.run(gate).returncode
            if summary.exists():
                with open(os.environ["GITHUB_STEP_SUMMARY"], "ab") as page:
                    page.write(summary.read_bytes())
        sys.exit(code)
        END
