"""A release of a program that its profile was not written for."""

import pytest

from tests.cli.test_setup import findings, only_on_path
from tests.support.shared import needs_shared
from tests.support.waiting import until
from wavedeck.supervisor.agents.screen.reading import read_screen
from wavedeck.supervisor.service.runners.profile_fit import for_release, refused_options

from .captures import AGENTS, FIXTURES, PROFILES, misread, recorded, reference, screen_of
from .test_menus import drawn, framed
from .test_unfamiliar import printed

# It has no `--no-daemon`, and draws its input box with no rules.
OLD_CODEX = r"""case "$*" in
--version) echo codex-cli 0.145.0; exit;;
--help) echo --help --sandbox --config; exit;;
*--no-daemon*) echo "error: unexpected argument '--no-daemon' found"; exit 2;;
esac
printf '• Done.\n\n› \n\n  model · ~/shop\033[2A\033[3G'; read -r line; read -r line"""


@pytest.mark.parametrize("release", sorted(path.stem for path in FIXTURES.glob("*@*")))
def test_recorded_captures_of_older_releases_are_read_rightly(release):
    profile = PROFILES[release.partition("@")[0]]
    assert [wrong for capture in recorded(release) if (wrong := misread(profile, capture))] == []


@needs_shared
@pytest.mark.parametrize("agent", AGENTS)
def test_no_screen_of_the_releases_that_were_tried_needs_the_generic_rules(agent):
    captures = [*recorded(agent), *reference(agent)]
    assert not any(read_screen(PROFILES[agent], screen_of(capture)).fell_back for capture in captures)


@pytest.mark.parametrize("agent", ["claude", "codex", "opencode"])
def test_an_input_box_of_another_design_is_found_by_structure(agent):
    box = f"{framed('> ')}\n  ? for shortcuts"
    idle, busy = drawn(f"● Done.\n\n{box}", agent), drawn(f"⠋ Thinking\n\n{box}", agent)
    assert (idle.state, idle.box, idle.rule, busy.state) == ("idle", True, "generic: screen.box", "working")


@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize("text", ["SQLite version 3.40\nsqlite> ", "me@box:~/shop$ "])
def test_the_prompt_of_a_program_that_the_agent_has_started_takes_no_message(agent, text):
    assert not printed(text, agent).box


def test_a_sent_message_over_a_status_line_is_no_input_box():
    assert not drawn("› do it\n\n  model · ~/shop", "codex").box
    assert not printed("› do it\n\n  model · ~/shop", "codex").box


@pytest.mark.parametrize(("said", "kept"), [("0.155.1", False), ("0.156.0", True), ("unknown", True)])
def test_an_argument_is_left_out_only_for_a_release_that_is_known_to_lack_it(scratch, said, kept):
    (program := scratch / "codex").write_text(f"#!/bin/sh\necho {said}\n")
    program.chmod(0o755)
    assert ("--no-daemon" in for_release(PROFILES["codex"], str(program), {}).arguments) is kept


@pytest.mark.parametrize(
    ("output", "named"),
    [
        ("error: unexpected argument '--policy' found", "--policy;"),
        ("error: unknown option '--policy'", "--policy;"),
        ("Unknown arguments: skip-trust, skipTrust, policy\nUsage: …", "--skip-trust, --policy;"),
        ("aider: error: unrecognized arguments: --skip-trust", "--skip-trust;"),
        ("pytest: error: unrecognized arguments: --cov", ""),
    ],
)
def test_an_option_that_the_program_refuses_is_named(output, named):
    said = refused_options("agent --skip-trust --policy x", output)
    assert named in said if named else not said


@pytest.mark.slow
def test_a_run_says_which_option_a_release_does_not_know(repo):
    only_on_path(repo, gemini="echo 'Unknown argument: skip-trust'; exit 1")
    repo.epic({"T-1": []}, agent='like = "gemini"', tail="[watch]\nrestarts = 0\n[sandbox]\nuse = false")
    assert "does not know --skip-trust" in " ".join(repo.run(expect=3).stdout.split())


@pytest.mark.slow
def test_doctor_tells_of_an_older_release_and_of_a_misfit_that_a_run_has_seen(repo):
    def warnings():
        return "\n".join(text for level, subject, text in findings(repo, 0) if subject == "agent")

    only_on_path(repo, codex=OLD_CODEX)
    repo.epic({"T-1": []}, agent='like = "codex"', tail="[sandbox]\nuse = false")
    said = warnings()
    assert "0.145.0 is older than" in said and "does not list --ask-for-approval." in said
    assert "does not fit" not in said

    repo.detach()
    until(lambda: any((repo.root / ".git/wavedeck").glob("misfits/[!.]*")), what=repo.events)
    assert repo.row("T-1")["agent"]["state"] == "idle"
    assert "does not fit script 0.145.0" in warnings()

    (program := repo.home / "bin/codex").write_text(program.read_text().replace("0.145.0", "0.146.0"))
    assert "does not fit" not in warnings()
