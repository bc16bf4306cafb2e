"""The GitHub Action and the pre-commit hook, each run as its host would run it."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import yaml
from helpers import ROOT, write

ENVIRONMENT = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def run_action(**given):
    action = yaml.safe_load((ROOT / "action.yml").read_bytes())
    step = action["runs"]["steps"][-1]
    inputs = {f"${{{{ inputs.{name} }}}}": given.get(name, one["default"]) for name, one in action["inputs"].items()}
    variables = {name: inputs[value] for name, value in step["env"].items()} | {"GITHUB_STEP_SUMMARY": "summary"}
    command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", write("step.sh", step["run"])]
    return subprocess.run(command, env=ENVIRONMENT | variables, capture_output=True, text=True)


def test_the_example_workflow_annotates_and_summarises_with_nothing_that_a_fork_lacks():
    text = (ROOT / "examples" / "workflows" / "gate.yml").read_text()
    assert "vars." not in text and "secrets." not in text
    given = yaml.safe_load(text)["jobs"]["gate"]["steps"][-1]["with"]
    write("train.py", "import sys, torch\nprint(sys.argv[1:])\ntorch.ones(2, dtype=torch.float64).cuda().expm1()\n")
    done = run_action(**given | {"program": given["program"] + " '$(touch ran) b'"})
    assert done.returncode == 1 and done.stdout.startswith("::error file=train.py,line=3,")
    assert "['--steps', '2', '$(touch ran) b']" in done.stderr and not Path("ran").exists()
    assert "1 blocking" in Path("summary").read_text()


def test_with_no_inputs_it_reads_the_source_for_the_project_s_own_targets():
    write("pyproject.toml", '[tool.opcheck]\ntarget = "910C"\n')
    write("m.py", "import torch\n")
    assert run_action().returncode == 0 and "atlas-a3" in Path("summary").read_text()


def test_the_hook():
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_bytes())
    write("m.py", "import flash_attn\n")
    command = [*shlex.split(hook["entry"]), "--target", "910B"]
    done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True)
    assert (done.returncode, hook["pass_filenames"]) == (1, False) and "m.py:1" in done.stdout
