import signal
import subprocess

import psutil
import pytest

from tests.support.repo import BIN
from tests.support.waiting import until
from wavedeck.tui.demo.scenario import COMMENT


@pytest.fixture
def demo(repo):
    """Starts the demo as a user with no git identity, and with settings that would break it."""
    repo.write("../.gitconfig", "[commit]\ngpgsign = true\n[init]\ndefaultBranch = trunk\n")
    repo.write("../.config/wavedeck/config.toml", 'id_pattern = "^X$"\n[agent]\nreviewer = "absent"\n')
    (repo.home / "tmp").mkdir()
    started = []

    def start(*flags):
        command = [BIN / "wavedeck", "demo", "--headless", *flags]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        env = {**repo.env, "TMPDIR": str(repo.home / "tmp")}
        started.append(subprocess.Popen(command, cwd=repo.home, env=env, text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.terminate()
        process.stdout.close()
        process.wait()


def left_behind(repo):
    found = psutil.process_iter(["cmdline", "cwd"])
    return [process.info for process in found if str(repo.home / "tmp") in str(process.info)]


@pytest.mark.slow
def test_the_demo_lands_everything_despite_its_mishaps(repo, demo):
    process = demo("--pace", "0", "--keep")
    said = process.communicate()[0]
    assert process.returncode == 0, said
    for words in ("stand-in", "Checks failed", "Conflict in shop/fees.py", "asks permission", "10 merged"):
        assert words in said
    assert "SHOP-108  restart" in said
    summary = said.partition("What happened in corner-shop")[2]
    assert "Sent back by you" in summary and summary.count("Cost     $") == 10
    until(lambda: not left_behind(repo), what=lambda: left_behind(repo))
    [root] = (repo.home / "tmp").glob("*/corner-shop")
    assert f"    # {COMMENT['text']}\n    charges = " in (root / "shop/receipt.py").read_text()
    assert len(list(root.glob("tests/test_*.py"))) == 11 and not repo.git("status", "--porcelain", cwd=root)
    assert all("status: done" in ticket.read_text() for ticket in root.glob("tickets/*.md"))


@pytest.mark.slow
def test_cut_short_it_leaves_nothing(repo, demo):
    process = demo()
    assert any("Started stand-in" in line for line in process.stdout)
    assert left_behind(repo)
    process.send_signal(signal.SIGHUP)
    process.communicate()
    until(lambda: not left_behind(repo), what=lambda: left_behind(repo))
    assert not list((repo.home / "tmp").iterdir())
