"""The rules of the built-in process and of `wavedeck workflow`, seen from outside."""

import json
import os
import signal

import pytest

from tests.support.waiting import until

ONE = {"T-1": []}
REJECT = """report '{"status":"done","outputs":{"verdict":"reject","findings":"Finding '$turn'."}}'"""
# Runs the agent under the name `run`, since a workflow's own id is not known beforehand.
AS_RUN = '#!/bin/sh\nWAVEDECK_TICKET=run exec "$HOME/agent"\n'
LOOP = """digraph loop {
  graph [entry=write, inputs=topic]
  write [prompt="Write on {{ inputs.topic }}.", outputs="summary:text"]
  judge [prompt="Is it right? {{ summary }}", role=reviewer]
  good [shape=Msquare]
  poor [shape=Msquare, outcome=failed, label="Still wrong"]
  write -> judge
  judge -> good [condition="verdict == 'pass'"]
  judge -> write [condition="verdict == 'reject'", repair_budget=page, repair_round=retry, repair_limit=2]
  judge -> poor [condition="verdict == 'reject'", repair_budget=page, repair_round=exhausted]
}"""
BATCH = """digraph batch {
  graph [entry=select, inputs=epic]
  select [prompt="{{ remaining }}", outputs="next:choice, work:work"]
  implement [prompt="Do {{ work }}"]
  review [prompt="Review {{ work }}", role=reviewer]
  ship [type=ship]
  done [shape=Msquare]
  select -> implement [condition="next == 'ticket'"]
  implement -> review
  review -> select [loop_restart=true]
  select -> ship [condition="next == 'none'"]
  ship -> done
}"""
WRITE = """echo "page $turn" > page.txt; report '{"status":"done","outputs":{"summary":"Page '$turn'."}}'"""
SELECT = r"""
id=$(sed -n '/^Already/q; /waits for/d; s/^- \(T-[0-9]*\):.*/\1/p' "$WAVEDECK_PROMPT_FILE" | head -n 1)
echo "$id" > "$HOME/chosen"
[ -n "$id" ] || report '{"status":"done","outputs":{"next":"none"}}'
report '{"status":"done","outputs":{"next":"ticket","work":"'$id'"}}'
"""
IMPLEMENT = """echo $turn >> "$(cat "$HOME/chosen").out"; report '{"status":"done"}'"""


def at_first(command, turns=1):
    return f'if [ "$turn" -le {turns} ]; then {command}; fi'


def reports(**report):
    return f"report '{json.dumps(report)}'"


def prompt(repo, name):
    return (repo.home / f"prompt-{name}").read_text()


def steps_of(repo, ticket):
    return [line.split()[2] for line in repo.steps() if line.split()[0] == ticket]


def moments(repo):
    return [event["text"] for event in repo.events("moment")]


def needs(repo, ticket="T-1"):
    row = repo.row(ticket)
    return row["phase"], row["needs"]["kind"]


def for_workflows(repo, tickets=ONE, graph=LOOP):
    repo.write("../as-run", AS_RUN).chmod(0o755)
    repo.write("loop.dot", graph)
    repo.script("run-write", WRITE)
    repo.script("run-select", SELECT)
    repo.script("run-implement", IMPLEMENT)
    return repo.epic(tickets, agent=f'command = ["{repo.home}/as-run"]\ninteractive = false')


def workflow(repo, file="loop.dot", given="topic=tides", *flags, expect=0):
    flags = flags or ("--headless", "--auto")
    done = repo.wavedeck("workflow", file, "--input", given, "--yes", *flags, expect=expect)
    return done.stdout + done.stderr


def test_a_person_reviews_the_plan_and_lets_it_merge(repo):
    repo.epic(ONE, template="feature").run(expect=3)
    assert needs(repo) == ("waiting", "plan")
    assert repo.row("T-1")["needs"]["detail"] == "Write one file."
    assert repo.row("T-1")["moment"]["name"] == "Reviewing a plan"
    repo.wavedeck("reject", "T-1", "Name the file.")
    repo.run(expect=3)
    assert "Name the file." in prompt(repo, "T-1-plan-2")
    repo.wavedeck("approve", "T-1")
    repo.run(expect=3)
    assert "Write one file." in prompt(repo, "T-1-implement-1")
    assert "Name the file." not in prompt(repo, "T-1-implement-1")
    assert needs(repo) == ("ready", "merge") and repo.landed() == set()
    repo.wavedeck("merge", "T-1")
    repo.run()
    assert repo.landed() == {"T-1"}
    assert steps_of(repo, "T-1") == ["plan", "plan", "implement", "review"]
    assert moments(repo) == [
        "Reviewing a plan: sent back by the operator",
        "Reviewing a plan: approved by the operator",
        "Merging: merged",
    ]


@pytest.mark.slow
def test_in_auto_mode_the_reviewer_decides_plans_and_checkpoints(repo):
    repo.epic(ONE, template="feature")
    repo.script("T-1-plan_review", at_first(REJECT))
    checkpoint = reports(status="checkpoint", summary="The schema is in.")
    repo.script(
        "T-1-implement",
        f'if [ "$WAVEDECK_ROLE" = reviewer ]; then {at_first(REJECT)}\n'
        f"else {at_first(f'echo $turn > schema; {checkpoint}', turns=2)}; fi",
    )
    repo.run("--auto")
    assert repo.landed() == {"T-1"}
    assert "Write one file." in prompt(repo, "T-1-plan_review-1")
    assert prompt(repo, "T-1-plan-2").count("Finding 1.") == 1
    assert "Finding 1." in prompt(repo, "T-1-implement-3")
    assert moments(repo) == [
        "Reviewing a plan: sent back by the reviewer",
        "Reviewing a plan: approved by the reviewer",
        "Passing a checkpoint: sent back by the reviewer",
        "Passing a checkpoint: approved by the reviewer",
        "Merging: merged",
    ]


@pytest.mark.slow
def test_a_checkpoint_waits_for_a_person_and_a_rejection_returns_to_the_author(repo):
    repo.epic(ONE).script("T-1", at_first(reports(status="checkpoint", summary="The schema is in.")))
    repo.run(expect=3)
    assert needs(repo) == ("waiting", "checkpoint")
    repo.wavedeck("approve", "T-1")
    repo.run(expect=3)
    assert "was approved" in prompt(repo, "T-1-implement-2")
    repo.wavedeck("reject", "T-1", "Use {{ tabs }} $(now).")
    repo.run("--auto")
    assert "Use {{ tabs }} $(now)." in prompt(repo, "T-1-implement-3")
    assert repo.read("T-1.out") == "T-1 turn 2\nT-1 turn 3\n"


@pytest.mark.slow
def test_a_question_waits_for_its_answer_and_frees_the_slot(repo):
    repo.epic({"T-1": [], "T-2": []}, top="max_agents = 1")
    repo.script("T-1", at_first(reports(status="ask", question="Which colour?")))
    assert "wavedeck answer T-1" in repo.run("--auto", expect=3).stdout
    assert needs(repo) == ("waiting", "question") and repo.landed() == {"T-2"}
    repo.wavedeck("answer", "T-1", "Teal.")
    repo.run()
    assert "Which colour?" in prompt(repo, "T-1-implement-2") and "Teal." in prompt(repo, "T-1-implement-2")
    assert repo.landed() == {"T-1", "T-2"}


@pytest.mark.slow
def test_the_type_chooses_the_steps_and_an_author_hears_what_its_blockers_delivered(repo):
    repo.ticket("T-2", ["T-1"], extra="type: bug")
    repo.ticket("T-1", extra="type: chore")
    repo.script("T-1", "touch cart.py; " + reports(status="done", summary="Added the cart."))
    repo.epic({}, template=None).run("--auto")
    assert steps_of(repo, "T-1") == ["implement"]
    assert steps_of(repo, "T-2") == ["reproduce", "implement", "review"]
    assert "T-1: Part T-1\n  Added the cart.\n  Files: cart.py" in prompt(repo, "T-2-reproduce-1")


@pytest.mark.slow
def test_five_rejections_block_and_a_retry_starts_afresh(repo):
    repo.epic(ONE, template="deliver").script("T-1-review", at_first(REJECT, turns=6))
    assert "rejected five times" in repo.run("--auto", expect=3).stdout
    assert steps_of(repo, "T-1") == ["implement", "review"] * 5
    assert needs(repo) == ("blocked", "blocked") and repo.landed() == set()
    assert "Finding 4." in prompt(repo, "T-1-implement-5")
    assert "Finding 3." not in prompt(repo, "T-1-implement-5") + prompt(repo, "T-1-review-4")
    repo.wavedeck("retry", "T-1")
    repo.run()
    assert "Finding 5." in prompt(repo, "T-1-implement-6")
    assert repo.landed() == {"T-1"}


def test_no_verdict_is_never_a_pass(repo):
    reviews = {
        "T-1": reports(status="done"),
        "T-2": reports(status="done", outputs={"verdict": "looks good"}),
        "T-3": reports(status="checkpoint", summary="pass"),
        "T-4": "echo 'verdict: pass'; exit 0",
    }
    repo.epic({ticket: [] for ticket in reviews}, template="deliver")
    for ticket, review in reviews.items():
        repo.script(f"{ticket}-review", review)
    repo.run("--auto", expect=3)
    assert repo.landed() == set() and set(repo.phases().values()) == {"blocked"}
    assert steps_of(repo, "T-2") == ["implement"] + ["review"] * 4
    assert "'looks good' is not a choice" in prompt(repo, "T-2-review-2")


def test_the_reviewer_is_separate_and_its_verdict_is_tied_to_the_commit_it_read(repo):
    repo.epic(ONE, template="deliver")
    repo.script("T-1-review", 'git rev-parse HEAD >> "$HOME/read"; echo mine > meddled.out')
    repo.run(expect=3)
    first = repo.row("T-1")["commit"]
    assert "+T-1 turn 1" in prompt(repo, "T-1-review-1")
    repo.write(".worktrees/T-1/late.out", "late\n")
    repo.git("add", "late.out", cwd=".worktrees/T-1")
    repo.git("commit", "-qm", "After the review", cwd=".worktrees/T-1")
    second = repo.git("rev-parse", "t-1")
    repo.run("--auto")
    assert repo.steps() == ["T-1 ticket implement", "T-1 reviewer review", "T-1 reviewer review"]
    assert repo.read("../read").split() == [first, second]
    assert [event["commit"] for event in repo.events("report") if "verdict" in event] == [first, second]
    assert repo.landed() == {"T-1", "late"}


def as_fixer(repo, command):
    repo.script(f"fixer-{repo.start[:7]}-repair", f"{command}; {reports(status='done')}")


def test_one_fixer_repairs_the_base_for_every_ticket_that_meets_the_fault(repo):
    repo.write("broken", "")
    repo.epic({"T-1": [], "T-2": [], "T-3": []}, gate="! ls broken")
    as_fixer(repo, "rm broken")
    repo.run("--auto")
    assert repo.landed() == {"T-1", "T-2", "T-3"}
    assert sorted(line.split()[1] for line in repo.steps()) == ["fixer", "reviewer", *["ticket"] * 3]
    assert "! ls broken" in prompt(repo, f"fixer-{repo.start[:7]}-repair-1")


@pytest.mark.slow
def test_two_fixer_rounds_then_blocked(repo):
    repo.epic(ONE, gate="false")
    as_fixer(repo, "echo $turn > attempt")
    repo.run("--auto", expect=3)
    assert [line.split()[1] for line in repo.steps()] == ["ticket", "fixer", "fixer"]
    assert needs(repo) == ("blocked", "blocked") and repo.git("rev-parse", "main") == repo.start


@pytest.mark.slow
def test_a_failure_of_the_change_itself_goes_to_its_author(repo):
    repo.epic(ONE, gate="! cat flaw")
    repo.script("T-1", f"rm -f flaw; {at_first('echo Off by one > flaw')}")
    repo.run("--auto")
    assert repo.steps() == ["T-1 ticket implement"] * 2
    assert "Off by one" in prompt(repo, "T-1-implement-2")


@pytest.mark.slow
def test_a_check_that_passes_on_a_rerun_is_shown_as_flaky(repo):
    repo.epic(ONE, gate='! mkdir "$HOME/once"')
    assert "Flaky" in repo.run("--auto").stdout
    assert repo.row("T-1")["flaky"] and repo.steps() == ["T-1 ticket implement"]
    assert repo.landed() == {"T-1"}


def test_a_workflow_that_succeeds_keeps_its_unshipped_work_on_its_branch(repo):
    for_workflows(repo).script("run-judge", at_first(REJECT))
    workflow(repo)
    [accepted] = repo.events("accepted")
    assert repo.git("show", f"{accepted['branch']}:page.txt") == "page 2"
    assert repo.git("rev-parse", "main") == repo.start
    assert "Write on tides." in prompt(repo, "run-write-2") and "Finding 1." in prompt(repo, "run-write-2")
    assert "Is it right? Page 2." in prompt(repo, "run-judge-2")


@pytest.mark.parametrize(
    ("graph", "said"),
    [
        (LOOP, "Still wrong"),
        (LOOP.replace("entry=write", "entry=write, max_visits=3"), "max_visits of 3"),
        (LOOP.replace('judge -> poor [condition="', 'judge -> poor [condition="summary == x && '), "No edge"),
    ],
    ids=["terminal", "cap", "no edge"],
)
@pytest.mark.slow
def test_a_workflow_that_fails_exits_1(repo, graph, said):
    for_workflows(repo, graph=graph).script("run-judge", REJECT)
    assert said in workflow(repo, expect=1)


def test_a_faulty_graph_or_input_starts_nothing(repo):
    for_workflows(repo).write("bad.dot", LOOP.replace("role=", "rol="))
    assert "bad.dot:4: unknown attribute 'rol'" in workflow(repo, "bad.dot", expect=1)
    assert "did you mean 'topic'" in workflow(repo, given="topik=tides", expect=1)
    assert repo.steps() == [] and repo.git("branch", "--format=%(refname:short)") == "main"


def test_a_command_gets_values_as_variables_and_never_as_shell(repo):
    command = r"printf %s \"$WAVEDECK_INPUT_TOPIC $WAVEDECK_OUTPUT_SUMMARY {{ x }}\" > $HOME/got"
    graph = LOOP.replace("write -> judge", f'run [type=command, command="{command}"]; write -> run -> judge')
    workflow(for_workflows(repo, graph=graph), given="topic=$(touch $HOME/ran) '\"")
    assert repo.read("../got") == "$(touch $HOME/ran) '\" Page 1. {{ x }}"
    assert not (repo.home / "ran").exists()


@pytest.mark.slow
def test_a_workflow_survives_a_restart_with_the_graph_it_started_with(repo):
    for_workflows(repo).script("run-write", f'until [ -e "$HOME/go" ]; do sleep 0.05; done\n{WRITE}')
    workflow(repo, "loop.dot", "topic=tides", "--detach")
    until(repo.steps)
    repo.write("loop.dot", LOOP.replace("Is it right?", "Edited."))
    os.kill(repo.status()["supervisor"]["pid"], signal.SIGKILL)
    repo.write("../go", "")
    until(lambda: repo.events("finished"), what=repo.events)
    assert steps_of(repo, "run") == ["write", "judge"]
    assert "Is it right? Page 1." in prompt(repo, "run-judge-1")


@pytest.mark.slow
def test_the_outer_loop_gives_each_ticket_five_tries_and_a_clean_prompt(repo):
    tickets = {f"T-{n}": [f"T-{n - 1}"] if n > 11 else [] for n in range(11, 14)}
    for_workflows(repo, tickets).script("run-review", f"[ $((turn % 5)) = 0 ] || {REJECT}")
    workflow(repo, "epic", "epic=E-1")
    assert repo.landed() == set(tickets) and repo.status()["complete"]
    assert steps_of(repo, "run") == ["select", *["implement", "review"] * 5] * 3 + ["select"]
    first, last = prompt(repo, "run-implement-1"), prompt(repo, "run-implement-11")
    assert last == first.replace("T-11", "T-13") != first
    assert "T-12" not in prompt(repo, "run-select-3") + prompt(repo, "run-review-11")


@pytest.mark.slow
def test_the_outer_loop_names_the_ticket_that_uses_up_its_tries(repo):
    for_workflows(repo, {"T-1": [], "T-2": [], "T-3": []}).script("run-review", f"[ $turn = 1 ] || {REJECT}")
    assert "rejected five times (T-2: Part T-2)" in workflow(repo, "epic", "epic=E-1", expect=1)
    assert repo.landed() == {"T-1"}


@pytest.mark.slow
def test_a_loop_that_ships_at_its_end_counts_only_passed_work_as_delivered(repo):
    for_workflows(repo, {"T-1": [], "T-2": ["T-1"]}, graph=BATCH).script("run-review", at_first(REJECT))
    workflow(repo, given="epic=E-1")
    assert "delivered" not in prompt(repo, "run-select-2")
    assert "Already delivered on this branch:\n- T-1: Part T-1" in prompt(repo, "run-select-3")
    assert steps_of(repo, "run") == ["select", "implement", "review"] * 3 + ["select"]
    assert repo.landed() == {"T-1", "T-2"} and repo.status()["complete"]
    assert len(repo.events("merged")) == 1


@pytest.mark.slow
def test_work_that_is_given_up_goes_to_a_branch_of_its_own_and_never_ships(repo):
    for_workflows(repo, {"T-1": [], "T-2": ["T-1"]}, graph=BATCH)
    repo.script("run-review", f"[ $turn != 2 ] || {REJECT}")
    repo.script("run-implement", f"[ $turn != 2 ] || echo bad > rejected.txt; {IMPLEMENT}")
    assert "loop-1-given-up-t-2" in workflow(repo, given="epic=E-1")
    assert (repo.read("T-1.out"), repo.read("T-2.out"), repo.read("rejected.txt")) == ("1\n", "3\n", "")
    assert repo.git("show", "loop-1-given-up-t-2:rejected.txt") == "bad"


@pytest.mark.slow
def test_vague_work_goes_back_with_the_cause_a_bounded_number_of_times(repo):
    for_workflows(repo).script(
        "run-select",
        'case $turn in 1) work=E-1;; *) work="the next one";; esac\n'
        """report '{"status":"done","outputs":{"next":"ticket","work":"'"$work"'"}}'""",
    )
    workflow(repo, "epic", "epic=E-1", expect=3)
    assert steps_of(repo, "run") == ["select"] * 4
    assert "E-1 is the epic" in prompt(repo, "run-select-2")
    assert "knows no ticket 'the next one'" in prompt(repo, "run-select-3")


@pytest.mark.slow
def test_an_agent_cannot_call_an_unfinished_epic_finished(repo):
    for_workflows(repo).script("run-select", reports(status="done", outputs={"next": "none"}))
    assert "chose no ticket" in workflow(repo, "epic", "epic=E-1", expect=1)
