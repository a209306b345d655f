import pytest

from .conftest import POLISH, flow

GO = "a [prompt=Go]; a -> z"
CHECK = "a [type=check]; a -> z"
RETRY = "a -> a [repair_budget=b, repair_round=retry"
SPENT = "a -> z [repair_budget=b, repair_round=exhausted"


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        (f"{GO}\na [rol=reviewer]", "3: unknown attribute 'rol'; did you mean 'role'?"),
        (f"{GO} [conditon=x]", "2: unknown attribute 'conditon'; did you mean 'condition'?"),
        (f"{GO}\ngraph [\nqq=1]", "4: unknown attribute 'qq'; the graph takes description, entry"),
        (f"{GO}; node [colour=red]; z2 [shape=Msquare]; a -> z2", "did you mean 'color'?"),
        (f"{CHECK}; a [prompt=Go]", "'prompt' does not apply to a check node; it belongs on an agent node"),
        (f"{GO}\na [prompt=Stop]", "3: 'prompt' is already set, on line 2"),
        (f"{GO}; version=2", "version cannot be '2'; use 1"),
        (f"{GO}\nb [prompt=Go]; b -> z", "3: 'b' is unreachable"),
        (f"{GO}\nb [prompt=Go]; a -> b -> b", "3: 'b' has no way to a terminal"),
        (f"{GO}\nz -> a", "3: 'z' is a terminal, so no edge can leave it"),
        (
            f"{GO}; build [type=check]; a -> build -> z\na -> biuld -> z",
            "never declared; did you mean 'build'?",
        ),
        ("a [role=fixer]; a -> z", "'a' has no prompt"),
        ("a [type=command]; a -> z", "'a' has no command"),
        ("a [type=chek]; a -> z", "type cannot be 'chek'; use agent, check, command, approve or ship"),
        ("a [type=approve, auto=true]; a -> z", "auto cannot be 'true'; use reviewer"),
        ("a [prompt_file=gone]; a -> z", "cannot use the prompt_file 'gone': there is no such file"),
        ('a [prompt_file="."]; a -> z', "it is not a file"),
        (f'{GO}; a -> "" -> z; "" [type=check]', "'' cannot name a node"),
        (f"{GO}; a [role=boss]", "role cannot be 'boss'"),
        (f"{GO}; z [outcome=failure]", "outcome cannot be 'failure'; use success or failed"),
        (f"{GO}; a [max_visits=0]", "max_visits cannot be '0'; use a whole number from 1 to 10000"),
        (f"{GO} [weight=1.5]", "weight cannot be '1.5'"),
        (f"{GO} [loop_restart=maybe]", "use true or false"),
        (f"{GO} [exit=z]", "exit belongs on an edge out of an import node"),
        (f'{GO}; a [outputs="x:txt"]', "the output 'x:txt' has no known kind; did you mean 'text'?"),
        (f'{GO}; a [outputs="x"]', "write name:text, name:choice or name:work"),
        (f'{GO}; a [outputs="x:text,X:text"]', "the name 'X' in outputs is taken"),
        (f'{GO}; a [outputs="inputs:text"]', "the name 'inputs' in outputs is taken"),
        (f'{GO}; a [outputs="a-b:text"]', "'a-b' cannot be a name in outputs"),
        (f'{GO}; inputs="a b"', "'a b' cannot be a name in inputs"),
        (f'{GO}; a [outputs="x:work,y:work"]', "only one work"),
        (f'{GO}; a [outputs="x:choice"]', "the choice 'x' has no values"),
        (f'{GO}; a [role=reviewer, outputs="verdict:choice?"]', "verdict cannot be optional"),
        (f'{GO} [condition="x = 1"]', "cannot read the condition 'x = 1'"),
        (f'{GO} [condition="{"(" * 2000}"]', "longer than the limit of 1000"),
        (f'{GO}\n[condition="x == 1"]', "3: the condition names 'x', which no earlier step gives"),
        (f'{CHECK} [condition="outcom == pass"]', "did you mean 'outcome'?"),
        (f'{CHECK} [condition="outcome == success"]', "outcome is never 'success' here; it is fail or pass"),
        (f'{GO} [condition="inputs.x == 1"]', "there is no input 'x'"),
        (f'{GO} [condition="remaining == none"]', "there is no input 'epic'"),
        ('a [prompt="Go\n{{ x }}", outputs="x:text"]; a -> z', "3: the prompt of 'a' names 'x', which no"),
        (r'a [prompt="Go\n\n{{ inputs.x }}"]; a -> z', "2: there is no input 'x'"),
        ('a [prompt="{{ x }}"]; a -> z; inputs=x', "the input is inputs.x"),
        ('a [prompt="{{ ticket.body }}"]; a -> z', "'ticket' has no field 'body'; use id, title or text"),
        ('a [prompt=Go, outputs="x:text"]; b [prompt="{{ x.id }}"]; a -> b -> z', "'x' is text"),
        ('a [prompt="{% if %}"]; a -> z', "in the prompt of 'a': Expected an expression"),
        (
            'a [prompt=Go, outputs="x:text"]; b [prompt="{{ x }}"]; a -> b [loop_restart=true]; b -> z',
            "names 'x', which no earlier step gives",
        ),
        (f"{GO} [repair_budget=b]", "incomplete repair_budget: add repair_round"),
        (f"{GO} [repair_round=retry]", "incomplete repair_budget: repair_round needs repair_budget"),
        (
            f"{GO}\n{RETRY}]",
            "3: incomplete repair_budget 'b': 'a' has no edge with repair_round=\"exhausted\"",
        ),
        (f"{GO}; {SPENT}]", "incomplete repair_budget 'b': no edge has repair_round=\"retry\""),
        (f"{GO}; {RETRY}]; {SPENT}]; a -> z [repair_budget=b, repair_round=again]", "cannot be 'again'"),
        (f"{GO}; {RETRY}, repair_limit=2]\n{SPENT}, repair_limit=3]", "3: repair_budget 'b' has two limits"),
    ],
    ids=lambda value: value[-40:],
)
def test_one_mistake_gives_one_fault(faults, body, fault):
    [found] = faults(flow(body))
    assert fault in found


@pytest.mark.parametrize(
    ("entry", "fault"),
    [("", "the entry is missing"), ("drat", "did you mean 'draft'?"), ("good", "is a terminal")],
)
def test_the_entry_must_be_a_step(faults, entry, fault):
    [found] = faults(POLISH.replace('entry="draft"', f'entry="{entry}"'))
    assert found.startswith("main.dot:2: ") and fault in found


def test_a_graph_needs_a_terminal(faults):
    assert "no way to a terminal" in faults("digraph { entry=a; a [type=check] }")[0]


def test_every_fault_is_reported_in_the_order_of_the_file(faults):
    text = POLISH.replace("inputs.topic", "inputs.topics").replace("{{ summary", "{{ sumary")
    text = text.replace("label=", "lable=").replace("weight", "wait").replace('"exhausted"', '"reset"')
    assert [fault.split(":")[1] for fault in faults(text)] == ["3", "4", "6", "9", "9"]


def test_a_fault_in_a_prompt_file_names_that_file(faults):
    [found] = faults(flow('a [prompt_file="p/a.md"]; a -> z'), {"p/a.md": "\ufeffOne\r\n\r\n{{ lost }}"})
    assert found.startswith("p/a.md:3: ")


def test_an_output_from_a_later_step_of_a_loop_or_behind_a_guard_may_be_named(load):
    prompt = "{{ later }}{{ x | default('-') }}{% if y is defined %}{{ y }}{% endif %}"
    graph = load(flow(f'a [prompt="{prompt}"]; b [prompt=Go, outputs="later:text"]; a -> b -> {{a z}}'))
    assert graph.nodes["a"].prompt == prompt


def test_a_fault_holds_no_control_characters(faults):
    assert all(fault.isprintable() for fault in faults(flow('a ["\x1b[2J\n"=1, type="\x07"]; a -> z')))
