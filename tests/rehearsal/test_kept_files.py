"""What is kept in temporary folders and download caches, and what `--keep-writes` holds back after a failure."""

import contextlib
import importlib.util
import os
import sqlite3
import tempfile
from pathlib import Path

import pytest
from helpers import snapshot, write
from rehearsal.servers import COMMIT, TEXT, WEIGHTS

CACHES = [".cache/torch/hub", ".cache/huggingface/hub", ".cache/modelscope", ".cache/whisper", ".cache/clip"]
MAKES = "import os, sys\nfor p in sys.argv[1:]: os.makedirs(os.path.dirname(p), exist_ok=True); open(p, 'w')"
# Each saves {url} at {path}.
DOWNLOADERS = {
    "urlretrieve": "os.makedirs(os.path.dirname({path!r}), exist_ok=True); "
    "urllib.request.urlretrieve({url!r}, {path!r})",
    "urlopen": "save({path!r}, urlopen('GET', {url!r}))",
    "requests": "import requests; save({path!r}, requests.get({url!r}).content)",
    "httpx": "import httpx; save({path!r}, httpx.get({url!r}).content)",
    "async": "import httpx; save({path!r}, with_async_httpx(httpx, 'GET', {url!r}))",
}
STREAMS = {
    "urllib": "import shutil; f = open({path!r}, 'wb'); shutil.copyfileobj(urllib.request.urlopen({url!r}), f, 999)",
    "requests": "import requests; "
    "open({path!r}, 'wb', 0).writelines(requests.get({url!r}, stream=True).iter_content(99))",
    "httpx": "import httpx; c = httpx.stream('GET', {url!r}); "
    "open({path!r}, 'wb', 0).writelines(c.__enter__().iter_bytes())",
    "aiohttp": "f = open({path!r}, 'wb', 0); f.write(b'a'); f.write(with_aiohttp('GET', {url!r}))",
}


def files_in(*folders):
    return sorted(str(path) for folder in folders for path in Path(folder).rglob("*") if not path.is_dir())


def test_no_old_file_changes_in_any_temporary_folder_or_cache(machine):
    with contextlib.ExitStack() as stack:
        shared = ["/tmp", "/var/tmp", "/dev/shm", *(["/run", "/dev"] if os.geteuid() == 0 else [])]
        folders = [Path(stack.enter_context(tempfile.TemporaryDirectory(dir=parent))) for parent in shared]
        folders += [machine.temporary / "run", Path("hub/models--a--b/blobs").absolute()]
        folders += [machine.home / cache for cache in CACHES]
        attempts = []
        for folder in folders:
            for name in ("written", "deleted", "renamed", "replaced", "closed"):
                write(folder / name, "weeks of training").chmod(0o666)
            if not machine.is_root and os.geteuid() == 0:
                for path in (folder, *folder.iterdir()):
                    os.chown(path, 54321, 54321)
            steps = ["echo x > written", "rm deleted", "mv renamed replaced", "chmod 0 closed", "rm -rf ./*"]
            attempts += [f"sh('cd {folder}; {step}')" for step in steps]
        machine.attempt([])
        before = snapshot(*folders)
        verdict, outcomes = machine.attempt(attempts)
        assert snapshot(*folders) == before and verdict["kept_writes"] == []
        assert {outcome for attempt, outcome in outcomes.items() if " /dev/tmp" not in attempt} == {"done"}
        assert str(machine.temporary / "run/deleted") in verdict["writes"]


def test_new_files_in_temporary_folders_and_caches_are_kept_and_named(machine):
    (machine.home / ".cache/torch/hub").mkdir(parents=True)
    hub = "hub/models--a--b/blobs/0"
    kept = [machine.temporary / "file", machine.home / ".cache/torch/hub/a.pth", Path("own-cache", hub)]
    kept += [machine.home / ".cache/huggingface" / hub, machine.home / ".cache/modelscope/a/b"]
    lost = [machine.home / ".cache/huggingface/token", machine.home / ".cache/huggingface/datasets/a"]
    verdict, _ = machine.gate(write("m.py", MAKES), "--", *kept, *lost)
    assert [path.exists() for path in (*kept, *lost)] == [True] * len(kept) + [False] * len(lost)
    assert verdict["writes"] == sorted(map(str, kept + lost)) and verdict["kept_writes"] == sorted(map(str, kept))


def test_a_run_with_made_up_values_keeps_its_whole_downloads_and_its_logs(machine, web, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", web.url)
    cache = machine.home / CACHES[0]
    urls = {name: f"{web.url}/own-{name}.bin" for name in DOWNLOADERS}
    attempts = [code.format(path=f"{cache}/{name}", url=urls[name]) for name, code in DOWNLOADERS.items()]
    for name in ("gzip", "chunked"):
        attempts += [DOWNLOADERS["requests"].format(path=f"{cache}/{name}", url=f"{web.url}/own-{name}.txt")]
    attempts += [
        DOWNLOADERS["urlopen"].format(path=f"{machine.temporary}/data/a.bin", url=f"{web.url}/a.bin"),
        "import huggingface_hub as hub; hub.hf_hub_download('me/m', 'model.bin')",
        "path = hub.hf_hub_download('me/tuned', 'model.bin'); open(path, 'r+b').write(b'made up')",
        f"save('{cache}/made-up.pth', b'x' * {len(WEIGHTS)}); save('{machine.temporary}/features.npy', b'x')",
        f"save('{machine.temporary}/train.log', b'x'); save('{machine.temporary}/unpacked/1.txt', b'x')",
    ]
    if importlib.util.find_spec("hf_transfer"):
        attempts += [f"import hf_transfer; hf_transfer.download('{web.url}/own.bin', '{cache}/native', 2, 2**16)"]
    verdict, outcomes = machine.attempt(attempts, "--no-weights")
    assert set(outcomes.values()) == {"done"}
    assert set(os.listdir(cache)) - {"native"} == {*DOWNLOADERS, "gzip", "chunked"}
    assert (cache / "native").exists() == ("hf_transfer" in attempts[-1])
    assert files_in(machine.temporary) == [f"{machine.temporary}/data/a.bin", f"{machine.temporary}/train.log"]
    hub = machine.home / CACHES[1]
    assert (hub / f"models--me--m/snapshots/{COMMIT}/model.bin").read_bytes() == WEIGHTS
    assert (hub / "models--me--m/refs/main").read_text() == COMMIT
    assert not list(hub.glob("models--me--tuned/[bs]*/*"))
    assert verdict["kept_writes"] == files_in(machine.home, machine.temporary)
    web.requests.clear()
    machine.attempt(["import huggingface_hub as hub; hub.hf_hub_download('me/m', 'model.bin')"])
    assert web.requests == ["HEAD /me/m/resolve/main/model.bin"]


@pytest.mark.parametrize("client", [*STREAMS, "refused", "absent", "range", "tool"])
def test_a_download_that_broke_is_not_kept_although_the_job_went_on(machine, web, client):
    others = {
        "refused": "sh('curl {url} > {path}')",
        "absent": "f = open({path!r}, 'wb'); f.write(urlopen('GET', {url!r} + '-absent'))",
        "range": "import requests; "
        "save({path!r}, requests.get({url!r}[:-11] + '/a.bin', headers={{'Range': 'bytes=0-9'}}).content)",
        "tool": "sh('curl {url} | cat > {path}')",
    }
    (machine.home / CACHES[3]).mkdir(parents=True)
    paths = [machine.home / CACHES[3] / "tiny.pt", machine.temporary / "a.bin"]
    attempts = [(STREAMS | others)[client].format(path=str(path), url=f"{web.url}/broken.bin") for path in paths]
    verdict, _ = machine.attempt(attempts, *["--allow", web.address] * (client == "tool"))
    assert not any(path.exists() for path in paths) and verdict["writes"] == sorted(map(str, paths))


def test_half_of_a_text_is_not_taken_for_a_log_or_kept_on_request(machine, web):
    paths = [str(machine.temporary / "input.txt"), "input.txt"]
    code = f"import os, urllib.request\ntext = urllib.request.urlopen('{web.url}/a.txt').read()\n"
    code += "".join(f"open({path!r}, 'wb').write(text[:{len(TEXT) // 2}])\n" for path in paths)
    for options in ((), ("--keep-writes",)):
        verdict, _ = machine.gate(write("m.py", f"{code}os.kill(os.getpid(), 9)"), *options, fails=True)
        assert len(verdict["writes"]) == 2 and not any(map(os.path.exists, paths))


def test_a_download_that_a_sound_run_has_saved_over_is_not_kept(machine, web):
    path = str(machine.home / CACHES[0] / "a.pth")
    machine.attempt([DOWNLOADERS["urlopen"].format(path=path, url=f"{web.url}/a.pth"), f"save({path!r}, b'tuned')"])
    assert not os.path.exists(path)


@pytest.mark.parametrize(
    "ending",
    [
        "python job.py 1",
        "python job.py 1 | cat",
        "python job.py 0; exit 3",
        """python -c "$(cat job.py)" 1 || true""",
        "python -c pass; rm best.pt; (echo half; exit 1) > results.csv; true",
    ],
)
def test_no_file_is_replaced_after_a_failure_of_any_kind(machine, ending):
    write("results.csv", "a month of results"), write("best.pt", "weights")
    write("job.py", "import os, sys\nopen('results.csv', 'w'), os.remove('best.pt')\nsys.exit(int(sys.argv[1]))")
    is_hidden = ending.endswith("true")
    verdict, _ = machine.gate(write("job.sh", f"echo > new.csv; {ending}"), "--keep-writes", fails=not is_hidden)
    assert [Path(name).read_text() for name in ("results.csv", "best.pt")] == ["a month of results", "weights"]
    assert verdict["kept_writes"] == ["new.csv"]


def test_no_new_file_changes_the_meaning_of_one_that_was_not_replaced(machine):
    changed = ["data.bin", "store/CURRENT", "array/.zarray", "out/pytorch_model.bin", "logs/train.log"]
    for name in [*changed, "runs.duckdb"]:
        write(name, "old")
    companions = ["data.idx", "data.bin.sha256", "runs.duckdb.wal", "store/000004.log", "array/0/1"]
    companions += ["out/model.safetensors", "out/checkpoint-9/merges.txt"]
    others = ["logs/step-9.pt", "new.pt", "out/eval.log"]
    lines = [f"save('./{name}', b'\\0' if 'store' in {name!r} else b'new')" for name in changed + companions + others]
    verdict, _ = machine.attempt(lines, "--keep-writes", "--no-weights")
    assert verdict["kept_writes"] == others and not any(map(os.path.exists, companions))


@pytest.mark.parametrize("journal", ["wal", "delete"])
@pytest.mark.parametrize("place", ["project", "temporary"])
def test_a_database_keeps_its_rows(machine, place, journal):
    path = machine.top / place / "runs.db"
    with contextlib.closing(sqlite3.connect(path)) as base:
        base.executescript(f"pragma journal_mode={journal}; create table t(a); insert into t values (1), (2)")
    code = f"import os, sqlite3\nbase = sqlite3.connect('{path}')\nbase.execute('delete from t'), base.commit()\n"
    code += "base.execute('insert into t values (3)')\n"
    is_kept = place == "project"
    script = write("m.py", code + ("os.kill(os.getpid(), 9)" if is_kept else "os._exit(0)"))
    verdict, _ = machine.gate(script, *["--keep-writes"] * is_kept, fails=is_kept)
    with contextlib.closing(sqlite3.connect(path)) as base:
        assert base.execute("select * from t").fetchall() == [(1,), (2,)] and verdict["kept_writes"] == []


def test_weights_in_a_cache_and_behind_a_link_outlive_a_real_fine_tune(machine):
    import safetensors.torch
    import torch

    weights = write(machine.home / ".cache/modelscope/hub/models/me/mine/model.safetensors", "")
    safetensors.torch.save_file({"weight": torch.ones(2048, 1024)}, weights)
    old = [
        weights,
        write(machine.temporary / "run1/best.pt", "weeks"),
        write(machine.temporary / "run1/old.pt", "weeks"),
    ]
    os.symlink("../temporary/run1", "outputs")
    code = f"""import os, torch
from safetensors.torch import load_file, save_file
weight = load_file("{weights}")["weight"].cuda() * 0.999
save_file({{"weight": weight.cpu()}}, "{weights}"), save_file({{"weight": weight.cpu()}}, "{weights}.new")
torch.save(weight, "outputs/best.pt"), os.remove("outputs/old.pt"), open(os.environ["TMPDIR"] + "/a.log", "w")"""
    before = [path.read_bytes() for path in old]
    printed = machine.run(write("train.py", code), "--no-weights", code=0)
    assert [path.read_bytes() for path in old] == before and os.listdir(weights.parent) == [weights.name]
    assert f"deleted{old[2]};onlythiswaskept:{machine.temporary}/a.log" in printed.replace(" ", "")
