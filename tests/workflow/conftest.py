import pytest

from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.workflow.loading import load_graph

POLISH = """digraph polish {
  graph [version="1", entry="draft", inputs="topic"]
  draft [prompt="Write about {{ inputs.topic }}.", outputs="summary:text"]
  judge [prompt="Is this right? {{ summary }}", role="reviewer", outputs="verdict:choice"]
  good [shape="Msquare", outcome="success"]
  poor [shape="Msquare", outcome="failed", label="Still wrong"]
  draft -> judge
  judge -> good [condition="verdict == 'pass'", repair_budget="page", repair_round="reset"]
  judge -> draft [condition="verdict == 'reject'", weight="2", repair_budget="page", repair_round="retry"]
  judge -> poor [condition="verdict == 'reject'", repair_budget="page", repair_round="exhausted"]
}
"""


def flow(body, graph=""):
    """A graph that starts at `a` and has the terminal `z`. The body begins on line 2."""
    return f"digraph {{ graph [entry=a {graph}]; z [shape=Msquare]\n{body}\n}}"


@pytest.fixture
def load(tmp_path):
    """Loads main.dot, after writing it and any other files."""

    def load(text, files=None):
        for name, content in {"main.dot": text, **(files or {})}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_graph(tmp_path / "main.dot")

    return load


@pytest.fixture
def faults(load, tmp_path):
    def faults(text, files=None):
        with pytest.raises(Refusal) as refusal:
            load(text, files)
        return str(refusal.value).replace(f"{tmp_path}/", "").split("\n")

    return faults
