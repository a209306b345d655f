"""A night's cost, from an agent's lines to the commands, through a crash and a budget."""

import json
import signal

import psutil

from tests.support.waiting import until

SPEND = """spend() { echo '{"hook_event_name":"Usage","id":"'$1'","model":"'$2'","output_tokens":1000'$3'}' >> "$WAVEDECK_HOOKS"; }"""  # noqa: E501


def test_usage_survives_a_kill_and_a_run_stops_at_its_budget_until_it_is_raised(repo):
    repo.epic({"T-1": [], "T-2": ["T-1"]}, template="feature")
    wait = 'until [ -e "$HOME/{}" ]; do sleep 0.05; done'.format
    first, second = (f"spend {n} big ',\"cost_usd\":2'" for n in (1, 2))
    repo.script("T-1", f'{SPEND}\n{first}\n{wait("go")}\n{first}\n{second}\ntouch "$HOME/said"')
    until_ended = f"{{ spend 1 small ',\"cost_usd\":1.5'; {wait('raised')}; }}"
    repo.script("T-1-review", f'{SPEND}\n[ -e "$HOME/raised" ] || {until_ended}')
    repo.script("T-2", f"{SPEND}\nspend 1 mystery")
    repo.detach("--auto", "--budget", "5")
    until(lambda: repo.row("T-1")["usage"]["cost_usd"] == 2)
    supervisor = psutil.Process(repo.status()["supervisor"]["pid"])
    for process in (supervisor.parent(), supervisor):
        process.send_signal(signal.SIGKILL)
    repo.write("../go", "")
    until((repo.home / "said").exists)

    stopped = repo.run(expect=3).stdout
    assert "wavedeck run E-1 --budget 10" in stopped and "Cost: $5.50 · 3k tokens" in stopped
    assert repo.phases() == {"T-1": "waiting", "T-2": "queued"}
    repo.write("../raised", "")
    assert "Cost: $5.50, and 1 request of unknown price" in repo.run("--budget", "10").stdout
    assert [event["cause"] for event in repo.events("budget")] == ["run", "unpriced"]

    repo.wavedeck("down")
    assert [row["usage"]["cost_usd"] for row in repo.status()["tickets"]] == [5.5, None]
    report = json.loads(repo.wavedeck("usage", "E-1", "--json").stdout)
    assert {role: it["priced_usd"] for role, it in report["roles"].items()} == {"author": 4, "reviewer": 1.5}
    assert {name: it["cost_usd"] for name, it in report["models"].items()} == {
        "big": 4,
        "small": 1.5,
        "mystery": None,
    }
    assert "$5.50+?" in repo.wavedeck("summary").stdout
    table = repo.wavedeck("usage", "T-2").stdout
    assert "unknown" in table and "$" not in table
