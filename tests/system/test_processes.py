import subprocess
import sys

import pytest

from wavedeck.supervisor.system import processes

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
