"""A job changes no other process, no disk and no setting of this machine."""

import os
import stat
import subprocess
from pathlib import Path

import pytest
from helpers import write


def test_only_the_processes_of_the_job_get_its_signals(machine):
    with subprocess.Popen([*machine.prefix(), "sleep", "600"], start_new_session=True) as other:
        try:
            refused = [
                f"os.kill({other.pid}, 9)",
                f"os.killpg({other.pid}, 15)",
                f"import signal; signal.pidfd_send_signal(os.pidfd_open({other.pid}), 9)",
                f"sh('kill -STOP {other.pid}')",
            ]
            allowed = [
                "child = subprocess.Popen(['sleep', '600'], start_new_session=True); os.killpg(child.pid, 9)",
                "os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT); os.kill(child.pid, 9); child.wait()",
                "sh('sleep 600 & kill $!')",
                f"os.kill({other.pid}, 0)",
            ]
            verdict, outcomes = machine.attempt(refused + allowed)
            assert other.poll() is None
        finally:
            other.kill()
    assert [attempt for attempt, outcome in outcomes.items() if outcome == "done"] == allowed
    assert verdict["refused_actions"] == [f"a signal to process {other.pid} (sleep)"]


def test_another_program_gets_nothing_through_its_named_pipe_unless_that_is_allowed(machine):
    os.mkfifo("commands"), os.mkfifo("stale")
    reader = os.open("commands", os.O_RDONLY | os.O_NONBLOCK)
    attempts = ["sh('echo stop > commands')", "sh('rm stale; mkfifo stale; cat stale & echo own > stale; wait')"]
    verdict, outcomes = machine.attempt(attempts)
    assert list(outcomes.values()) == ["CalledProcessError", "done"] and os.read(reader, 9) == b""
    assert verdict["refused"] == [os.path.abspath("commands")]
    machine.attempt(attempts[:1], "--allow", "./commands")
    assert os.read(reader, 9) == b"stop\n"
    os.close(reader)


def test_disks_and_settings_cannot_be_opened_for_writing(machine):
    if not machine.is_root:
        pytest.skip("only root could")
    os.mknod("disk", stat.S_IFBLK | 0o600, os.makedev(240, 0))  # a number that no driver has
    attempts = ["os.open('disk', os.O_WRONLY)", "os.open('/proc/sys/kernel/domainname', os.O_WRONLY)"]
    usual = ["sh('echo > /dev/null; echo > /dev/stderr; echo a > /proc/self/comm')", "import pty; pty.openpty()"]
    verdict, outcomes = machine.attempt(attempts + usual)
    assert list(outcomes.values()) == ["OSError", "OSError", "done", "done"]
    assert verdict["refused_actions"] == [
        f"a write to {path}" for path in ("/proc/sys/kernel/domainname", Path("disk").absolute())
    ]


def test_shared_memory_stays_in_memory(machine):
    """A card's driver pins these pages, and cannot pin those of a disk."""
    code = """import os
from multiprocessing import Lock, shared_memory
block = shared_memory.SharedMemory(create=True, size=8)
block.buf[0] = 7
again = shared_memory.SharedMemory(block.name)
print(again.buf[0], os.fstatvfs(block._fd).f_blocks), block.unlink(), Lock()"""
    assert machine.gate(write("m.py", code))[1].startswith(f"7 {os.statvfs('/dev/shm').f_blocks}\n")
