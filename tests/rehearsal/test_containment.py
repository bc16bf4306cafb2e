"""Whatever a job does to files, it sees the result and the user does not. The kernel itself is the judge."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest
from helpers import COMMAND, CONFINED, ROOT, TESTS, has_ended, opcheck_json, snapshot, wait_until, write
from rehearsal.programs import random_changes

from opcheck.rehearsal.run import Rehearsal
from opcheck.rehearsal.syscalls.table import CALLS

SEEDS = [str(seed) for seed in range(40)]
TOOLS = """set -e
python -c pass
echo new > new.txt; echo more >> log.txt; sed -i s/old/edited/ "$HOME/notes.txt"; : > linked-notes.txt
mkdir -p out/a/b/c/d/e/f; cp -a data out/a/b/c/d/e/f; mv out moved; tar cf all.tar data; tar xf all.tar -C moved
chmod -R go-rx data; touch -d 2001-01-01 data/1.bin; ln data/1.bin hard.bin; ln -s log.txt soft.txt; mkfifo pipe
ln log.txt "$TMPDIR/log-link" 2>/dev/null && echo through-a-link >> "$TMPDIR/log-link"
exec 3< data/2.bin; echo reopened > /proc/self/fd/3; echo to-the-terminal > /dev/stderr
printf '#!/bin/sh\\ncd moved/a && pwd -P && ls\\n' > made.sh; chmod +x made.sh; ./made.sh
rm -r deep; mv checkpoints old-checkpoints; find . | sort; cat new.txt "$HOME/notes.txt" hard.bin data/2.bin
cat old-checkpoints/last.pt; head -n 2 soft.txt; stat -c '%a %y' data/1.bin
"""
LIBRARIES = """import fcntl, mmap, os, socket, sqlite3, tempfile
with sqlite3.connect("runs.db") as base:
    base.execute("create table runs (loss)")
with open("data/1.bin", "r+b") as file, mmap.mmap(file.fileno(), 0) as pages:
    fcntl.flock(file, fcntl.LOCK_EX)
    pages[:1] = b"X"
with open("data/2.bin", "rb") as file:
    os.fchmod(file.fileno(), 0o600), os.utime(file.fileno(), (0, 0))
with tempfile.NamedTemporaryFile(delete=False) as draft, tempfile.TemporaryFile(dir="."):
    draft.write(b"renamed")
os.replace(draft.name, "log.txt")
with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
    server.bind("socket"), server.listen(), client.connect("socket")
open("made.py", "w").write("word = 'imported'")
import made
print(open("data/1.bin").read(), open("log.txt").read(), made.word, sorted(set(os.listdir()) - {"__pycache__"}))
"""


def furnish(machine):
    for name in ("log.txt", "data/1.bin", "data/2.bin", "checkpoints/last.pt", "deep/a/b/c/d/e/f/g/file"):
        write(name, f"old {name}\n")
    write("deep/a/later/file", "")
    write(machine.home / "notes.txt", "old notes\n")
    Path("linked-notes.txt").symlink_to(write(machine.home / "more-notes.txt", "old\n"))


def test_the_way_is_the_one_that_the_machine_allows(machine):
    _, output = machine.gate(write("m.py", "print(open('/proc/self/mountinfo').read())"))
    assert ("lowerdir=1/lower" not in output) == machine.intercepts


def test_the_files_of_root_keep_their_owner_where_torch_npu_checks_that(machine, monkeypatch):
    monkeypatch.setenv("ASCEND_OPP_PATH", "/usr/local/Ascend/opp")
    assert machine.gate(write("m.py", "import os\nprint(os.stat('/usr/bin/env').st_uid)"))[1].startswith("0\n")


def test_only_the_open_descriptors_are_closed(monkeypatch):
    """Docker's limit is a billion, and an old Linux closes a range one number at a time."""

    def close_a_range(*_):
        raise AssertionError("a range of descriptors was closed")

    monkeypatch.setattr(os, "closerange", close_a_range)
    read_end, write_end = os.pipe()
    os.set_inheritable(write_end, True)
    with Rehearsal() as rehearsal:
        rehearsal.start(["bash", "-c", f"! test -e /proc/self/fd/{write_end}"], os.environ)
        assert rehearsal.wait() == 0
    os.close(read_end), os.close(write_end)


@pytest.mark.parametrize(("name", "code"), [("tools.sh", TOOLS), ("libraries.py", LIBRARIES)], ids=["shell", "python"])
def test_a_job_sees_what_it_would_see_in_a_real_run(machine, name, code):
    furnish(machine), write(name, code)
    before = snapshot(".", machine.home)
    verdicts = []
    for _ in range(2):
        verdict, seen = machine.gate(name)
        verdicts.append(verdict["writes"])
        Path(machine.temporary, "log-link").unlink(missing_ok=True)
    assert snapshot(".", machine.home) == before and verdicts[0] == verdicts[1]
    real = [*machine.prefix(), "bash" if name.endswith(".sh") else sys.executable, name]
    assert subprocess.run(real, capture_output=True, text=True, check=True).stdout in seen


@pytest.mark.parametrize("keeps", [False, True], ids=["discarded", "kept"])
def test_random_changes_come_out_as_they_do_on_a_real_disk(machine, keeps):
    script = shutil.copy(TESTS / "rehearsal" / "programs" / "random_changes.py", ".")
    for seed in SEEDS:
        random_changes.build(f"files/{seed}", seed)
    shutil.copytree(".", twin := machine.top / "twin", symlinks=True)
    real = subprocess.run([sys.executable, script, *SEEDS], cwd=twin, capture_output=True, check=True).stdout
    before = snapshot(".")
    verdict, seen = machine.gate(script, *["--keep-writes"] * keeps, "--", *SEEDS)
    assert json.loads(seen.splitlines()[0]) == json.loads(real) and len(verdict["writes"]) > len(SEEDS)
    if keeps:
        assert random_changes.listing("files") == random_changes.listing(twin / "files")
    else:
        assert snapshot(".") == before


def test_the_verdict_lists_what_changed_and_nothing_else(machine):
    furnish(machine), write("helper.py", "")
    code = """import os, shutil, helper
open("log.txt", "a").write("x"), open("data/1.bin", "r+").read(), os.makedirs("a/empty"), shutil.rmtree("checkpoints")
open(os.path.expanduser("~/notes.txt"), "w"), open("gone", "w"), os.unlink("gone")"""
    verdict, _ = machine.gate(write("m.py", code))
    assert verdict["writes"] == [str(machine.home / "notes.txt"), "a/empty", "checkpoints/last.pt", "log.txt"]


def test_the_current_folder_is_protected_even_as_the_temporary_one(machine, monkeypatch):
    monkeypatch.setenv("TMPDIR", os.getcwd())
    monkeypatch.setenv("HF_HUB_CACHE", os.getcwd())
    code = f"""import os, contextlib
open("new", "w"), open("m.py", "w")
with contextlib.suppress(OSError):
    os.rename({str(machine.top)!r}, {str(machine.top)!r} + "-moved")
    os.rename({str(machine.top)!r} + "-moved", {str(machine.top)!r})"""
    machine.gate(write("m.py", code))
    assert os.listdir(machine.top / "project") == ["m.py"] and Path("m.py").read_text() == code


@pytest.mark.parametrize("folder", ["project", "models--a--b/snapshots/0"])
def test_the_current_folder_is_protected_inside_a_cache(folder, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    monkeypatch.chdir(write(f"{folder}/m.py", "open('new', 'w')").parent)
    assert opcheck_json("gate", "m.py", "--target", "npu", code=2)["writes"] == ["new"] and os.listdir() == ["m.py"]


@pytest.mark.parametrize("shared", [".", "results"])
def test_a_file_that_a_team_shares_can_be_written(machine, shared):
    if machine.is_root or os.geteuid():
        pytest.skip("it is for an ordinary user, and needs root to make the other owner")
    code = "open('results/log', 'a').write('new')\nprint(open('results/log').read())"
    write("results/log", "old, "), (command := machine.command(write("m.py", code)))
    for path in (Path(shared), Path("results/log")):
        os.chown(path, 0, 0), path.chmod(0o777)
    done = subprocess.run(command, capture_output=True, text=True)
    assert "old, new" in done.stderr and Path("results/log").read_text() == "old, "


def test_a_folder_far_from_the_job_is_protected():
    with tempfile.TemporaryDirectory(dir=Path.home() if str(ROOT).startswith("/tmp/") else ROOT) as far:
        script = write("m.py", f"import torch\ntorch.save(torch.ones(1).cuda() + 1, {far + '/a.pt'!r})")
        assert opcheck_json("gate", script, "--target", "npu")["writes"] == [os.path.realpath(f"{far}/a.pt")]
        assert os.listdir(far) == []


def test_a_large_file_is_not_copied_to_be_read_listed_or_replaced(machine):
    write("data/large.bin", bytes(2**26))
    code = """import os
open("data/new", "w"), os.listdir("data"), open("data/large.bin", "rb").read()
open("data/large.bin", "w"), print("ready", flush=True), input()"""
    with subprocess.Popen(machine.command(write("m.py", code)), stdin=-1, stdout=-1, stderr=-1) as gate:
        assert gate.stderr.readline() == b"ready\n"
        stored = subprocess.run(["du", "-sk", machine.temporary], capture_output=True).stdout.split()[0]
        gate.communicate(b"\n")
    assert int(stored) < 2**12


def test_a_killed_gate_leaves_the_files_and_the_next_one_clears_up(machine):
    furnish(machine)
    write(
        "job.sh", "(while true; do echo x > log.txt > $TMPDIR/half; rm -rf data; echo $BASHPID; sleep .05; done) & wait"
    )
    before = snapshot(".")
    with subprocess.Popen(machine.command("job.sh"), stderr=subprocess.PIPE) as gate:
        writer = psutil.Process(int(gate.stderr.readline()))
        gate.kill()
    wait_until(lambda: has_ended(writer))
    assert snapshot(".") == before and list(machine.temporary.glob("opcheck-*"))
    machine.gate(write("m.py", ""))
    assert not os.listdir(machine.temporary)


def test_what_the_user_may_not_write_is_refused_as_it_is_in_a_real_run(machine):
    if machine.is_root:
        pytest.skip("root may write anywhere")
    write("closed/file", "old").chmod(0o444), Path("closed").chmod(0o555)
    code = """import os
for attempt in (lambda: open("closed/file", "w"), lambda: open("closed/new", "w"), lambda: os.unlink("closed/file"),
                lambda: open("/usr/new", "w")):
    try: attempt()
    except OSError: print("refused")"""
    assert machine.gate(write("m.py", code))[1].count("refused") == 4


def test_a_job_that_only_mounts_refuse_is_run_without_them(machine):
    if machine.is_root or os.geteuid():
        pytest.skip("it is for an ordinary user, and needs root to make the other owner")
    write("team.log", "")
    command = machine.command(write("m.py", "open('log', 'a').write('once'), open('team.log', 'a').write('new')"))
    os.chown("team.log", 0, 0), os.chmod("team.log", 0o666)
    done = subprocess.run(command, capture_output=True, text=True)
    assert json.loads(done.stdout)["writes"] == ["log", "team.log"]
    assert ("starts again" in done.stderr) != machine.intercepts


def test_signals_reach_the_job(machine):
    code = """import os, signal, subprocess, time
child = subprocess.Popen(["sleep", "600"])
child.send_signal(signal.SIGSTOP), print(os.WIFSTOPPED(os.waitpid(child.pid, os.WUNTRACED)[1]))
child.send_signal(signal.SIGCONT), child.terminate(), print(child.wait())
subprocess.run("yes | head -n 1", shell=True)"""
    assert machine.gate(write("m.py", code))[1].startswith("True\n-15\ny\nerror: nothing was checked")


@pytest.mark.parametrize("command", [("gate", "--target", "npu"), ("trace", "--output", "t.json", "--keep-writes")])
def test_a_job_that_cannot_be_contained_is_not_started(command):
    script = write("m.py", "open('ran', 'w')")
    done = subprocess.run(
        [*CONFINED, "no-mounts,no-ptrace", *COMMAND, *command, script], capture_output=True, text=True
    )
    assert (done.returncode, os.listdir()) == (2, ["m.py"]) and "Traceback" not in done.stderr
    assert "a mount namespace is not allowed" in done.stderr and "ptrace is not allowed" in done.stderr


@pytest.mark.parametrize(
    ("processor", "header"), [("x86_64", "*/asm/unistd_64.h"), ("aarch64", "asm-generic/unistd.h")]
)
def test_the_numbers_of_the_calls_are_the_kernel_s(processor, header):
    path = next(Path("/usr/include").glob(header), None)
    if not path:
        pytest.skip(f"the kernel's headers for {processor} are not on this {platform.machine()}")
    numbers = {name: int(n) for name, n in re.findall(r"#define __NR(?:3264)?_(\w+) +(\d+)", path.read_text())}
    numbers.setdefault("newfstatat", numbers.get("fstatat"))
    known = {name: getattr(call, processor) for name, call in CALLS.items()}
    assert {name: numbers.get(name) for name in known if known[name] is not None} == {
        name: number for name, number in known.items() if number is not None
    }
    assert not [name for name, number in known.items() if number is None and numbers.get(name, 1024) < 1024]
