"""`--ranks N`: one process plays rank 0 of N."""

import json
import sys

import pytest
import torch
from helpers import ROOT, opcheck, opcheck_json, write

COLLECTIVES = """import os, torch, torch.distributed as dist
dist.init_process_group("nccl")
torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
n = dist.get_world_size()
print("STARTED", dist.get_rank(), n, os.environ["WORLD_SIZE"], dist.get_backend())
x = torch.tensor([1.0, 2.0]).cuda()
total, most = x.clone(), x.clone()
dist.all_reduce(total)
dist.all_reduce(most, dist.ReduceOp.MAX)
assert (total.tolist(), most.tolist()) == ([n, 2 * n], [1, 2])
parts = [torch.empty_like(x) for _ in range(n)]
dist.all_gather(parts, x)
assert torch.cat(parts).tolist() == [1, 2] * n
dist.all_gather_into_tensor(whole := torch.empty(2 * n).cuda(), x)
dist.reduce_scatter_tensor(part := torch.empty(2).cuda(), whole)
assert (whole.tolist(), part.tolist()) == ([1, 2] * n, [n, 2 * n])
dist.all_to_all_single(other := torch.empty_like(whole), whole)
assert other.equal(whole)
dist.all_gather_object(objects := [None] * n, {"a": 1})
dist.gather_object("b", gathered := [None] * n)
assert (objects, gathered) == ([{"a": 1}] * n, ["b"] * n)
dist.all_reduce(pair := x.clone(), group=dist.new_group([0, 1]))
dist.barrier(dist.new_group(backend="gloo"))
dist.send(x, 1), dist.recv(x, 1), dist.broadcast(x, 0)
net = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 2).cuda(), device_ids=[0])
for _ in range(3):
    net(x).sum().backward()
dist.destroy_process_group()
"""
SPAWN = """import torch, torch.distributed as dist
def work(rank):
    dist.init_process_group("nccl", "tcp://127.0.0.1:29733", rank=rank, world_size=torch.cuda.device_count())
    print("STARTED", dist.get_rank(), dist.get_world_size(), torch.cuda.device_count())
    dist.all_reduce(torch.ones(2).cuda(rank))
if __name__ == "__main__":
    torch.multiprocessing.spawn(work, nprocs=torch.cuda.device_count())
"""
TWO_HOSTS = ("torchrun", "--nnodes=2", "--nproc_per_node=8", "--master_addr=127.0.0.1", "--master_port=29734")
BY_HAND = "for r in 0 1 2; do RANK=$r LOCAL_RANK=$r WORLD_SIZE=3 python m.py & done; wait"


def started(done):
    return [line for line in done.stderr.splitlines() if line.startswith("STARTED")]


@pytest.mark.slow
@pytest.mark.every_torch
def test_a_launch_line_for_two_hosts_runs_as_one_process():
    command = ("gate", "-t", "cuda", "--ranks", 64, "--", *TWO_HOSTS, write("m.py", COLLECTIVES))
    if torch.__version__ < "2.2":
        assert "--ranks needs a newer torch" in opcheck(*command, code=2).stdout
        return
    done = opcheck(*command)
    assert started(done) == ["STARTED 0 64 64 nccl"]
    assert "played rank 0 of 64" in done.stdout and "ranks that disagree" in " ".join(done.stdout.split())


@pytest.mark.slow
@pytest.mark.parametrize("command", [["m.py"], ["bash", "-c", BY_HAND]])
def test_a_script_needs_no_launcher_and_the_other_ranks_of_any_launcher_end(command):
    write("m.py", COLLECTIVES)
    assert started(opcheck("gate", "-t", "cuda", "--ranks", 4, "--", *command)) == ["STARTED 0 4 4 nccl"]


def test_spawn_starts_one_rank():
    assert started(opcheck("gate", write("m.py", SPAWN), "-t", "cuda", "--ranks", 8)) == ["STARTED 0 8 8"]


@pytest.mark.slow
def test_the_old_launcher_gives_its_argument_and_a_rank_that_fails_fails_the_job():
    write("m.py", "import sys, torch\nprint('STARTED', sys.argv[1])\ntorch.ones(2).cuda() + 1\nsys.exit(3)")
    launch = (sys.executable, "-m", "torch.distributed.launch", "--nproc_per_node=4", "m.py")
    assert started(opcheck("gate", "-t", "cuda", "--ranks", 4, "--", *launch, code=2)) == ["STARTED --local-rank=0"]


def test_a_played_rank_still_keeps_the_rules_of_a_card():
    code = "import torch, torch.distributed as d\nd.init_process_group('nccl')\nd.all_reduce(torch.ones(2))"
    verdict = opcheck_json("gate", write("m.py", code), "-t", "cuda", "--ranks", 8, code=1)
    assert [(finding["kind"], finding["line"]) for finding in verdict["findings"] if finding["blocking"]] == [
        ("device", 3)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("ranks", [16, 3])
def test_a_job_that_waits_for_another_host_is_told_of_the_option(ranks):
    code = "import torch\ntorch.distributed.init_process_group('gloo', 'tcp://127.0.0.1:29735', rank=0, world_size=3)"
    launcher = TWO_HOSTS if ranks == 16 else ()
    verdict = opcheck_json("gate", "-t", "cuda", "--", *launcher, write("m.py", code), code=2)
    assert f"pass --ranks {ranks}," in verdict["errors"][0]


@pytest.mark.slow
def test_the_peak_of_played_ranks_is_that_of_real_ones():
    launch = ("torchrun", "--nproc_per_node=2", "--master_port=29736", ROOT / "examples" / "sharded.py")
    real, played = (opcheck_json("gate", "-t", "cuda", *option, "--", *launch) for option in ((), ("--ranks", 2)))
    assert played["targets"][0]["peak_bytes"] == pytest.approx(real["targets"][0]["peak_bytes"], rel=0.05)


@pytest.mark.slow
def test_a_model_is_sharded_over_its_ranks_and_grows_with_its_tokens():
    pytest.importorskip("transformers")
    sizes = {"hidden_size": 1024, "intermediate_size": 2048, "num_hidden_layers": 8, "num_attention_heads": 8}
    write("llama/config.json", json.dumps({"model_type": "llama", "vocab_size": 1024, **sizes}))

    def peak(*options):
        return opcheck_json("gate", "--model", "llama", "-t", "910B", *options)["targets"][0]["peak_bytes"]

    sharded = peak("--ranks", 8)
    assert sharded == peak("--cards", 8) < peak() / 3
    assert peak("--ranks", 8, "--tokens", 2048) > 2 * sharded


def test_tokens_are_only_for_a_model():
    assert "--tokens is for --model" in opcheck("gate", write("m.py", ""), "-t", "npu", "--tokens", 8, code=2).stderr
