"""A real local Ray cluster with the stand-in NPU, in a network namespace that has only loopback."""

import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from helpers import COMMAND, opcheck_json

CLUSTER = """
import subprocess, sys, ray
cluster = ray.init(
    num_cpus=2, num_gpus=0, resources={"NPU": 2}, include_dashboard=False, object_store_memory=2**27,
    _node_ip_address="127.0.0.1", _temp_dir=sys.argv[1],
)
sys.exit(subprocess.run([*sys.argv[2:], "--ray", cluster.address_info["gcs_address"]]).returncode)
"""


@pytest.mark.ray
def test_a_ray_run_gives_the_cells_of_a_plain_run(stand_in, monkeypatch):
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
    assert [(t["name"], t["origin"]) for t in on_ray] == [("cpu", "probed"), ("cuda", "bundled"), ("npu", "probed")]
    assert [target["ops"] for target in on_ray] == [target["ops"] for target in plain]
    assert on_ray[2]["ops"]["abs"]["float16"]["status"] == "unsupported"
