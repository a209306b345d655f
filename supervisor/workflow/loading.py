"""Finds workflow files, and turns one into a graph or into the list of all its faults."""

from pathlib import Path

from ..errors import Refusal
from .faults import Faults, Place, quote, suggest
from .graph import Graph

BUILTIN = Path(__file__).parent / "builtin"


def load_graph(path: Path) -> Graph:
    return _load(path)[0]


def find_workflow(name: str, folder: Path) -> Path:
    """The workflow of that name in `folder`, or else the built-in one."""
    return _pick(name, known_workflows(folder), "workflow")


def known_workflows(folder: Path) -> dict[str, Path]:
    return _workflows_in(BUILTIN) | _workflows_in(folder)


def copy_builtin(name: str, folder: Path) -> list[Path]:
    """Copies a built-in workflow with its imports and prompts, overwriting nothing. Returns the new files."""
    graph, *others = _load(_pick(name, _workflows_in(BUILTIN), "built-in workflow"))[1]
    if (folder / graph.name).exists():
        raise Refusal(f"{folder / graph.name} exists already; edit it, or remove it to copy afresh")
    written = []
    for source in (*others, graph):  # The graph comes last, so that a copy cut short is not in use.
        target = folder / source.relative_to(BUILTIN)
        try:
            if not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(source.read_bytes())
                written.append(target)
        except OSError as error:
            raise Refusal(f"Cannot write {target}: {error.strerror}") from None
    return [written[-1], *written[:-1]]


def _workflows_in(folder: Path) -> dict[str, Path]:
    return {path.stem: path for path in folder.glob("*.dot")}


def _pick(name: str, paths: dict[str, Path], what: str) -> Path:
    if path := paths.get(name.removesuffix(".dot")):
        return path
    names = ", ".join(sorted(paths))
    raise Refusal(f"There is no {what} {quote(name)} among {names}{suggest(name, paths)}")


def _load(path: Path) -> tuple[Graph, list[Path]]:
    from .compile import choices, flattening, names, repair_counts  # These bring in lark and jinja2.

    faults = Faults()
    loader = flattening.Loader(faults)
    flat = loader.load(path, Place(path, 1))
    if flat is None:
        raise faults.refusal()
    inputs: list[str] = []
    for name in flat.reader.items("inputs"):
        if flat.reader.is_name("inputs", name, inputs):
            inputs.append(name)
    max_visits = flat.reader.number("max_visits")
    flattening.name_steps(flat)
    if flat.complete:
        repair_counts.check_repair_counts(flat.links)
        for step in flat.steps:
            choices.infer_choices(step, flat.links)
    names.NameChecker(flat.steps, flat.links, inputs, faults).check(flat.complete)
    if faults.found or flat.entry is None:
        raise faults.refusal()
    graph = Graph(
        name=path.stem,
        description=flat.reader.line("description"),
        entry=flat.entry.node.name,
        inputs=tuple(inputs),
        max_visits=max_visits,
        nodes={step.node.name: step.node for step in flat.steps},
        edges=tuple(link.edge for link in flat.links),
    )
    return graph, list(dict.fromkeys(loader.files))
