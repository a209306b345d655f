"""What a check grants, what counts as reading, and what `approve --always` may keep."""

import json
import re
import shlex

import pytest

from wavedeck.supervisor.agents.allowlist import is_allowed
from wavedeck.supervisor.agents.command_patterns import check_patterns, pattern_for
from wavedeck.supervisor.agents.reading_commands import ShellPlace, reading_regexes
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.project.granted_commands import granted_patterns
from wavedeck.supervisor.service.project.paths import Project
from wavedeck.supervisor.settings import Settings


@pytest.mark.parametrize(
    ("check", "allowed", "asked"),
    [
        (
            ". .venv/bin/activate && python -m pytest",
            ["source .venv/bin/activate && pytest t/x.py -k 'a or b'", ".venv/bin/python -m pytest -x"],
            ["python x.py", "python -m pip install x", ". other.sh", ". .venv/bin/activate x"],
        ),
        ("sh check.sh", ["sh check.sh fast"], ["sh other.sh", "sh -c ls", "sh check.shx"]),
        ("sh -c 'ls a'", [], ["sh -c 'rm a'", "sh -c 'ls a' x"]),
        ("npx vitest run", ["npx vitest a.test.ts"], ["npx cowsay"]),
        ("npm test", ["npm test -- foo", "npm run test -- a"], ["npm run deploy", "npm install"]),
        ("npm run lint", ["npm run lint -- --fix"], ["npm run deploy"]),
        ("uv run --extra dev pytest -q", ["uv run pytest a", "uv run --extra dev pytest"], ["uv run sh"]),
        ("uv run --odd x mine", [], ["uv run --odd x sh", "uv run sh"]),
        ("CARGO_TARGET_DIR=target cargo test", ["cargo test -p a"], ["cargo publish", "X=1 cargo test"]),
        ("timeout 60 go test ./...", ["go test ./a -run B"], ["go run .", "timeout 60 rm a"]),
        ("make test", ["make test -j4 K=a ARGS='-k b'"], ["make", "make test deploy", "make test -f x"]),
        ("make test", [], ["make test A=b deploy 'c d'", "make test SHELL=x", "make test 'A=b c' deploy"]),
        ("rm -rf build && ./ci.sh", ["./ci.sh unit"], ["rm -rf build src", "rm a"]),
        ("docker compose run app test", [], ["docker compose run app sh", "docker run x"]),
        ("git diff --exit-code", [], ["git push"]),
    ],
)
def test_a_check_grants_its_own_programs_and_no_launcher(check, allowed, asked):
    patterns = check_patterns([check])
    assert [command for command in allowed + asked if is_allowed(command, patterns)] == allowed


def test_the_tools_behind_a_recipe_and_the_trackers_reading_commands_are_granted(scratch):
    (scratch / "Makefile").write_text("test: web\n\tpytest -q\nweb:\n\tnpm x\nstyle:\n\tblack .\n")
    (scratch / "package.json").write_text('{"scripts": {"test": "vitest run", "tidy": "prettier -w ."}}')
    settings = Settings.validate({"gates": {"check": ["make test", "npm test"]}})
    patterns = granted_patterns(Project(scratch, scratch / ".git"), settings)
    allowed = ["pytest a.py", "npx vitest a", "bd prime", "bd show a-1", "backlog instructions overview"]
    asked = ["black .", "npx prettier .", "bd close a-1", "bd ready --claim", "backlog task edit 1"]
    assert [command for command in allowed + asked if is_allowed(command, patterns)] == allowed


READS = r"""
ls -la && cat a.txt src/b.py | wc -l
grep -rn "one\|two$" src --include=*.py 2>/dev/null | sort -u | uniq -c | head -5
grep '/api/' src/*.py
rg -n 'x.*y' src
find . -name '*.py' -not -path './.git/*'
sed -n '1,20p;/^def /,/^$/p' a.txt
cd src && cat ../a.txt
git grep -n x && git branch --show-current && backlog task 7 --plain
"""
DOES_MORE = r"""
cat ~/.ssh/id_rsa
cat ../private
cat /etc/passwd
cat link
cat l*
cat .*/private
grep x ../private
grep -e x /nowhere
grep -f../private a.txt
grep --file=../private a.txt
grep -R x .
cd .. && ls
cd && ls
cd - && ls
true || cd src; cat ../private
cd src | cat ../private
cat a.txt > b.txt
find . -delete
find . -exec rm '{}' +
find / -name x
sed -i s/a/b/ a.txt
sed -n 'w out' a.txt
sed s/a/b/e a.txt
sed 's/[/]/g;/w x/p' a.txt
sort -uo a.txt a.txt
sort --out=b a.txt
uniq a.txt b.txt
rg --pre sh x
git grep -Osh x
git branch -D main
backlog task edit 7 --plain
./cat a.txt
ls | sh
"""


def test_only_reading_within_the_work_folder_is_allowed(scratch):
    work = scratch / "work"
    (work / "src").mkdir(parents=True)
    for path in (scratch / "private", work / "a.txt", work / "src/b.py"):
        path.touch()
    (work / "link").symlink_to(scratch / "private")
    reads, others = READS.strip().split("\n"), DOES_MORE.strip().split("\n")
    assert [command for command in reads + others if is_allowed(command, [], ShellPlace.at(work))] == reads
    assert not is_allowed("ls", [], ShellPlace.at(work, str(scratch)))
    assert not is_allowed("cd .. && ls", ["cd *"], ShellPlace.at(work))


def test_an_agent_without_hooks_is_given_rules_for_plain_reading():
    def fits(command):
        texts = (json.dumps(part.strip())[1:] + "\0" for part in re.split(r"[;&|]+ ", command))
        return all(
            any(re.match(a, text) and not re.match(b, text) for a, b in reading_regexes().items())
            for text in texts
        )

    plain = ["ls", "grep -rn 'a b' src/x | head -5", "find . -name '*.py'", "sed -n '1,9p' a.txt", "cd src"]
    others = [command for command in DOES_MORE.strip().split("\n") if not command.startswith("cat l")]
    assert list(filter(fits, plain + others)) == plain


@pytest.mark.parametrize(
    ("command", "pattern"),
    [
        ("npm install left-pad", "npm install *"),
        ("npm run build", "npm run build *"),
        ("python3 -m pip install x", "python3 -m pip install *"),
        ("python tools/gen.py --all", "python tools/gen.py *"),
        ("npx tsc --noEmit", "npx tsc *"),
        ("terraform plan -out x", "terraform plan *"),
        ("rm -rf build", "rm -rf build"),
        ("make lint", "make lint"),
        ("git reset --hard", "git reset --hard"),
        ("cat ~/.npmrc", "cat ~/.npmrc"),
        *((command, None) for command in ("python -c 1", "sh", "bash -s", "sudo ls", "xargs rm", "npx")),
        *((command, None) for command in ("git push", "git -C . push", "rm *.o", "env sh", "cd /", "A=1")),
    ],
)
def test_the_pattern_for_a_command(command, pattern):
    if pattern:
        assert pattern_for(shlex.split(command)) == pattern
    else:
        with pytest.raises(Refusal, match="too much"):
            pattern_for(shlex.split(command))
