"""A real local Ray cluster with the stand-in NPU, in a network namespace that has only loopback."""

import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from helpers import COMMAND, opcheck_json

from opcheck.probe.cluster import resources_for

CLUSTER = """
import os, subprocess, sys
from ray.cluster_utils import Cluster
os.environ["RAY_TMPDIR"] = os.environ["HOME"] = sys.argv[1]
cluster = Cluster()
for version in ("1.0+standin", "2.0+standin"):
    os.environ["STAND_IN_VERSION"] = version
    own = {} if cluster.head_node else {"include_dashboard": False}
    cluster.add_node(
        num_cpus=1, num_gpus=0, resources={"NPU": 1}, object_store_memory=2**27, node_ip_address="127.0.0.1", **own
    )
sys.exit(subprocess.run([*sys.argv[2:], "--ray", cluster.address]).returncode)
"""


@pytest.mark.ray
def test_a_ray_run_gives_the_cells_of_a_plain_run_for_each_kind_of_node(stand_in, monkeypatch):
    pytest.importorskip("ray")
    stand_in("abs:float16:refuse", "sum:*:fallback")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    grid = ("run", "--matrix", "basics", "--dtype", "float16,int32")
    Path("cluster.py").write_text(CLUSTER)
    with tempfile.TemporaryDirectory() as short:  # for the length of its sockets' paths
        inside = shlex.join([sys.executable, "cluster.py", short, *COMMAND, *grid, "--output", "ray.json"])
        isolated = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "sh", "-c", f"ip link set lo up && {inside}"]
        done = subprocess.run(isolated, capture_output=True, text=True, timeout=500)
    assert done.returncode == 0, done.stderr
    assert "no node of the cluster holds the resource GPU" in done.stderr
    on_ray, plain = json.loads(Path("ray.json").read_text())["targets"], opcheck_json(*grid)["targets"]
    assert [(t["name"], t["origin"]) for t in on_ray] == [
        ("cpu", "probed"),
        ("cuda", "bundled"),
        ("npu@1.0+standin", "probed"),
        ("npu@2.0+standin", "probed"),
    ]
    assert [target["ops"] for target in on_ray] == [target["ops"] for target in (*plain, plain[2])]
    assert on_ray[2]["ops"]["abs"]["float16"]["status"] == "unsupported"


def test_devices_have_the_names_that_ray_gives_them():
    managers = pytest.importorskip("ray._private.accelerators")
    makers = {
        "cuda": "NvidiaGPU",
        "xpu": "IntelGPU",
        "mps": "AppleGPU",
        "npu": "NPU",
        "atlas-a2": "NPU",
        "hpu": "HPU",
        "xla": "TPU",
        "neuron": "Neuron",
        "mlu": "MLU",
    }
    for device, maker in makers.items():
        assert resources_for(device)[0] == getattr(managers, f"{maker}AcceleratorManager").get_resource_name()
