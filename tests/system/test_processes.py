import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

from wavedeck.supervisor.system import processes
from wavedeck.supervisor.system.process_table import UNSEEN, Process

# The kernel lists a child under the thread that started it.
PARENT = """import subprocess, threading
threading.Thread(target=subprocess.run, args=[["sh", "-c", "cat; exit"]]).start()"""


@pytest.mark.skipif(not processes.LISTS_CHILDREN, reason="This kernel lists no children.")
def test_measuring_a_tree_reads_no_other_process(monkeypatch):
    argv = [sys.executable, "-ISc", PARENT]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        parent.stdin.write(b"up\n")
        parent.stdin.flush()
        parent.stdout.readline()
        family = [process.pid for process in processes.family(parent.pid)]
        monkeypatch.delattr(processes, "family")
        assert list(processes.tree_usage(parent.pid)) == family and len(family) == 3
    assert processes.tree_usage(parent.pid) == {}


@pytest.mark.skipif(sys.platform != "linux", reason="It compares with /proc.")
def test_proc_and_psutil_tell_the_same_of_a_process(tmp_path):
    from wavedeck.supervisor.system import proc_files, psutil_calls

    (program := tmp_path / "a) b").symlink_to(shutil.which("sh"))
    argv = [str(program), "-c", "exec 3>held; echo; read line", "", "two words"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(argv, cwd=tmp_path, env={"A": "b=c"}, start_new_session=True, **pipes) as child:
        child.stdout.readline()
        process = Process.of(child.pid)
        for table in (proc_files, psutil_calls):
            told = table.program_name, table.arguments, table.environment, table.folder, table.has_terminal
            assert [ask(child.pid) for ask in told] == ["a) b", argv, {"A": "b=c"}, str(tmp_path), False]
            assert table.entry(child.pid)[1:] == (os.getpid(), False)
            assert str(tmp_path / "held") in table.open_paths(child.pid) and table.activity(child.pid)[1]
        assert proc_files.start_time(child.pid) == pytest.approx(psutil_calls.start_time(child.pid), abs=1.5)
        replace(process, identity="an earlier one").send(signal.SIGKILL)
        process.send(signal.SIGTERM)
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        assert not process.is_running()
    assert child.returncode == -signal.SIGTERM
    for table in (proc_files, psutil_calls):
        with pytest.raises(UNSEEN):
            table.entry(child.pid)
