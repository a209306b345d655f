"""Secrets of the environment and of copied files, printed by everything that can print."""

import json

OF_ENV, OF_FILE = "tok-4f9aQ7zLm2Xw8Rb1", "sk-test-Zy7Xw5Vu3Ts1Rq9Po"
BOTH = "$API_TOKEN $(cut -d= -f2 .env)"


def test_no_secret_reaches_the_store_a_prompt_a_notice_or_a_command(repo):
    repo.env |= {"API_TOKEN": OF_ENV, "DB_PASSWORD": "blue-horse"}  # The second is too plain to refuse.
    repo.write(".env", f"STRIPE_KEY={OF_FILE}\n")
    repo.write(".gitignore", ".env\n")
    gate = f'{{ ! test -e bad || {{ seq 3000 | tr -d "\\n"; echo "401 for {BOTH}"; false; }}; }}'
    notify = '[notify]\ncommand = "cat >> $HOME/notices"'
    repo.epic({"T-1": []}, gate=gate, template="deliver", gates='copy = [".env"]', tail=notify)
    ask = json.dumps({"status": "ask", "question": "Is %s right?"})
    repo.script(
        "T-1-implement",
        f"""case $turn in
          1) report "$(printf '{ask}' "{BOTH}")";;
          2) echo "died with {BOTH}"; exit 1;;
          3) touch bad;;
          4) rm bad; echo "{BOTH}" > pasted.txt;;
          5) echo "$DB_PASSWORD" > pasted.txt;;
        esac""",
    )
    said = repo.run("--auto", expect=3).stdout + json.dumps(repo.status())
    repo.wavedeck("answer", "T-1", f"Yes, {OF_ENV}")
    said += repo.run("--auto").stdout + json.dumps(repo.events())
    assert "401 for [$API_TOKEN] [$STRIPE_KEY]" in repo.read("../prompt-T-1-implement-4")
    assert "pasted.txt holds [$API_TOKEN]" in repo.read("../prompt-T-1-implement-5")
    assert OF_ENV not in repo.git("log", "--patch", "main")
    assert "+[$DB_PASSWORD]" in repo.read("../prompt-T-1-review-1")
    assert "Is [$API_TOKEN] [$STRIPE_KEY] right?" in repo.read("../notices")
    kept = [*repo.home.glob("prompt-*"), *(repo.root / ".git/wavedeck").glob("store*"), repo.home / "notices"]
    everything = said.encode() + b"".join(path.read_bytes() for path in kept if path.exists())
    assert OF_ENV.encode() not in everything and OF_FILE.encode() not in everything


def test_agents_and_gates_get_nothing_of_the_operators_virtual_environment(repo):
    tool = repo.write(".venv/bin/tool", "#!/bin/sh\n")
    tool.chmod(0o755)
    repo.write(".gitignore", ".venv\n")
    repo.env |= {"VIRTUAL_ENV": str(tool.parents[1]), "PATH": f"{tool.parent}:{repo.env['PATH']}"}
    without = '! command -v tool && test -z "$VIRTUAL_ENV"'
    repo.epic({"T-1": []}, gate=without).script("T-1", f"{without} && command -v wavedeck || exit 1")
    repo.run("--auto")
    assert repo.landed() == {"T-1"} and len(repo.steps()) == 1
