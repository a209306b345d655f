import json

import pytest

RULE = "─" * 40
IDLE = f"● Done.\n\n{RULE}\n> \n{RULE}\n"
DIALOG = f"{RULE}\n rm -rf build\n\n Do you want to proceed?\n ❯ 1. Yes\n   2. No\n\n Enter to confirm\n"


def test_validate_names_every_fault_with_its_line(repo):
    repo.write("bad.dot", 'digraph b {\n graph [version="1", entry="a"]\n a [promt="x"]\n}')
    done = repo.wavedeck("validate", "bad.dot", expect=1)
    assert "bad.dot:3" in done.stderr and "prompt" in done.stderr and not done.stdout
    assert "missing.dot" in repo.wavedeck("validate", "missing.dot", expect=1).stderr


def test_a_copied_template_is_valid_and_is_never_overwritten(repo):
    assert "feature" in repo.wavedeck("template").stdout
    copy = repo.wavedeck("template", "feature").stdout.splitlines()[0]
    assert copy == ".wavedeck/workflows/feature.dot"
    assert repo.wavedeck("validate", copy, "--mermaid").stdout.startswith("flowchart")
    assert "exists already" in repo.wavedeck("template", "feature", expect=1).stderr


def test_detect_names_the_rule(repo):
    repo.write("../capture", "\ufeff" + DIALOG.replace("\n", "\r\n"))
    rows = [line.split(maxsplit=1) for line in repo.wavedeck("detect", "../capture").stdout.splitlines()]
    assert rows[:2] == [["state", "prompt"], ["kind", "permission"]] and rows[2][0] == "rule"
    assert "claude" in repo.wavedeck("detect", "--agent", "clod", "../capture", expect=1).stderr


def test_detect_answers_every_line_in_step(repo):
    lines = [json.dumps({"agent": "unheard-of", "screen": DIALOG}), "{", json.dumps({"screen": IDLE})]
    done = repo.wavedeck("detect", "--jsonl", input="\n".join(lines), cwd="..", expect=1)
    assert [tuple(json.loads(line).values()) for line in done.stdout.splitlines()] == [
        ("prompt", "permission"),
        (None, None),
        ("idle", None),
    ]
    assert done.stderr.startswith("line 2:")


@pytest.mark.parametrize(
    ("args", "stdin", "written"),
    [
        (["done", "--output", "plan=a=b"], "", {"status": "done", "outputs": {"plan": "a=b"}}),
        (["ask", "Which", "one?"], "", {"status": "ask", "question": "Which one?"}),
        (['{"status": "blocked", "reason": "No key"}'], "", {"status": "blocked", "reason": "No key"}),
        ([], '{"status": "checkpoint", "summary": "½"}', {"status": "checkpoint", "summary": "½"}),
        (["ask"], "", None),
    ],
)
def test_report(repo, args, stdin, written):
    repo.env |= {"WAVEDECK_TICKET": "T-1", "WAVEDECK_REPORT": str(repo.home / "report.json")}
    repo.wavedeck("report", *args, input=stdin, expect=0 if written else 1)
    assert json.loads(repo.read("../report.json") or "null") == written


def test_a_misspelt_epic_or_input_is_refused_before_anything_starts(repo):
    repo.epic({"T-1": []})
    assert "Did you mean E-1?" in repo.wavedeck("workflow", "epic", "--input", "epic=E-11", expect=1).stderr
    assert "--input epic=" in repo.wavedeck("workflow", "epic", expect=1).stderr
    assert not (repo.root / ".git/wavedeck").exists()


def test_a_capture_may_have_null_fields_but_must_have_a_screen(repo):
    lines = '{"screen": "", "title": null, "cursor": [0, 0], "agent": null}\n{"text": ""}\n'
    done = repo.wavedeck("detect", "--jsonl", input=lines, expect=1)
    assert done.stderr == "line 2: screen: Field required.\n" and len(done.stdout.splitlines()) == 2
