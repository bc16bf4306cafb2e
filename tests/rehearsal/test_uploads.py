"""Real trackers and hub clients, told in code to upload to a mock server, reach it in a plain run and not in a gate."""

import importlib.util
import json
import os
import subprocess
import sys

import pytest
from helpers import COMMAND, TESTS, write

SERVER = "http://127.0.0.1:8080"
WITH_A_SERVER = [sys.executable, str(TESTS / "rehearsal" / "programs" / "with_a_server.py")]
NO_NETWORK = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
ADDRESSES = """WANDB_BASE_URL HF_ENDPOINT MODELSCOPE_ENDPOINT MODELSCOPE_DOMAIN SWANLAB_API_HOST SWANLAB_WEB_HOST
    CLEARML_API_HOST CLEARML_WEB_HOST CLEARML_FILES_HOST COMET_URL_OVERRIDE"""
KEYS = "WANDB_API_KEY HF_TOKEN MODELSCOPE_API_TOKEN SWANLAB_API_KEY CLEARML_API_ACCESS_KEY CLEARML_API_SECRET_KEY"
NO_TELEMETRY = {"WANDB_ERROR_REPORTING": "false", "MLFLOW_DISABLE_TELEMETRY": "true", "HF_HUB_DISABLE_TELEMETRY": "1"}
UPLOADS = {
    "wandb": """os.environ["WANDB_MODE"] = "online"
wandb.login(key="a" * 40)
run = wandb.init(project="p", mode="online")
run.log({"loss": 1}), run.save("m.py"), run.finish()""",
    "mlflow": """mlflow.set_tracking_uri(SERVER), mlflow.set_experiment("p")
with mlflow.start_run() as run:
    mlflow.log_metric("loss", 1), mlflow.log_artifact("m.py")
client = mlflow.MlflowClient(SERVER, SERVER)
client.create_registered_model("m")
assert client.get_run(run.info.run_id).data.metrics == {"loss": 1}""",
    "swanlab": """swanlab.login(api_key="a" * 21, host=SERVER)
swanlab.init(project="p", mode="cloud"), swanlab.log({"loss": 1}), swanlab.finish()""",
    "comet_ml": """first = comet_ml.Experiment(api_key="a" * 25, disabled=False)
first.log_metric("loss", 1), first.end()
second = comet_ml.start(api_key="a" * 25, online=True)
second.log_metric("loss", 1), second.end()""",
    "clearml": """task = clearml.Task.init("project", "name")
task.get_logger().report_scalar("loss", "train", 1, 0), task.upload_artifact("code", "m.py"), task.close()""",
    "neptune": """import base64, json
token = base64.b64encode(json.dumps({"api_address": SERVER, "api_url": SERVER, "api_key": "a"}).encode()).decode()
run = neptune.init_run(project="a/b", api_token=token, mode="sync")
run["loss"].append(1), run.stop()""",
    "trackio": """trackio.init("p", None, None, "me/space", embed=False), trackio.log({"loss": 1}), trackio.finish()""",
    "modelscope": """from modelscope.hub.api import HubApi
api = HubApi()
api.create_repo("me/model"), api.upload_folder(repo_id="me/model", folder_path=".")
api.upload_file(repo_id="me/model", path_or_fileobj="m.py", path_in_repo="m.py")""",
    "transformers": """import torch
config = transformers.GPT2Config(vocab_size=8, n_embd=4, n_layer=1, n_head=1, n_positions=4)
options = transformers.TrainingArguments("out", max_steps=1, push_to_hub=True, hub_model_id="me/model", report_to=[])
data = [{"input_ids": torch.arange(4), "labels": torch.arange(4)}]
trainer = transformers.Trainer(transformers.GPT2LMHeadModel(config), options, train_dataset=data)
trainer.train(), trainer.push_to_hub()""",
    "huggingface_hub": """from huggingface_hub import HfApi, create_repo, upload_folder
name = create_repo("model", exist_ok=True).repo_id
assert upload_folder(repo_id=name, folder_path=".", run_as_future=True).result().commit_url
HfApi().upload_file(path_or_fileobj="m.py", path_in_repo="m.py", repo_id=name), HfApi().delete_repo(name)""",
}


@pytest.fixture(autouse=True)
def _every_address_is_the_mock(monkeypatch, tmp_path):
    if subprocess.run([*NO_NETWORK, "true"], capture_output=True).returncode:
        pytest.skip("it needs a network namespace")
    settings = dict.fromkeys(ADDRESSES.split(), SERVER) | dict.fromkeys(KEYS.split(), "a" * 40) | NO_TELEMETRY
    for name, value in {**settings, "HOME": str(tmp_path), "HF_HOME": str(tmp_path / "hub")}.items():
        monkeypatch.setenv(name, value)
    for name in ("HF_HUB_OFFLINE", "http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"):
        monkeypatch.delenv(name, raising=False)


def beside_a_server(library, *command, **variables):
    if not importlib.util.find_spec(library):
        pytest.skip(f"it needs {library}")
    words = [*NO_NETWORK, *WITH_A_SERVER, *map(str, command)]
    done = subprocess.run(words, capture_output=True, text=True, env=os.environ | variables, timeout=300)
    return json.loads(done.stdout)["requests"], done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("library", UPLOADS)
def test_nothing_reaches_the_server_and_the_job_goes_on(library):
    script = write("m.py", f"import os, {library}\nSERVER = {SERVER!r}\n{UPLOADS[library]}\nprint('it went on')")
    requests, output = beside_a_server(library, *COMMAND, "gate", script, "--target", "npu")
    assert requests == [] and "it went on\n" in output and "expects to replace" not in output, output
    requests, output = beside_a_server(library, sys.executable, script, STOP_AT_ANY_REQUEST="1")
    assert requests, output


@pytest.mark.slow
def test_a_download_from_the_hub_works_and_stays_in_the_cache(tmp_path):
    script = write("m.py", "import huggingface_hub\nhuggingface_hub.hf_hub_download('me/model', 'config.json')")
    requests, output = beside_a_server("huggingface_hub", *COMMAND, "gate", script, "--target", "npu")
    assert "GET /me/model/resolve/main/config.json" in requests, output
    assert [path.read_text() for path in tmp_path.glob("hub/hub/models--me--model/snapshots/*/config.json")] == ["{}"]
