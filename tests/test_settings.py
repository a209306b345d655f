import re
from pathlib import Path

import pytest

from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.settings import Section, Settings, load_settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def load(folder, *contents):
    files = [folder / f"{index}.toml" for index in range(len(contents))]
    for path, content in zip(files, contents, strict=True):
        path.write_bytes(content.encode())
    return load_settings(files)


def test_the_repository_lies_over_the_users_file_key_by_key(tmp_path):
    settings = load(tmp_path, '[gates]\ntimeout = "1h30m"\ncheck = "a"', '\ufeff[gates]\r\ncheck = ["b"]\r\n')
    assert (settings.gates.timeout, settings.gates.check) == (5400, ["b"])


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("max_agents = 0", "max_agents"),
        ('check = "make"', r"under \[gates\]"),
        ("[gates]\nstack = true", "top of the file"),
        ('agent = "claude"', "keys among use"),
        ("[gates]\ntimeout = 15", "15m"),
        ("[gate]", "did you mean gates"),
        ('[gates]\ntimeout = "soon"', "gates.timeout"),
        ('[gates]\ncopy = ["../.ssh"]', "inside the repository"),
        ("id_pattern = '('", "regular expression"),
        ("base = main", "line 1"),
    ],
)
def test_a_fault_names_the_file_and_the_cause(tmp_path, content, said):
    with pytest.raises(Refusal, match=rf"1\.toml.*{said}"):
        load(tmp_path, "", content)


def test_the_manual_lists_every_setting_and_no_other():
    keys = set()
    for name, value in Settings().by_key().items():
        keys |= {f"{name}.{key}" for key in value.known_keys()} if isinstance(value, Section) else {name}
    cells = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/settings.md").read_text(), re.MULTILINE)
    assert set(re.findall(r"`(\S+)`", " ".join(cells))) == keys


@pytest.mark.parametrize("page", ["settings", "merging", "trackers", "github"])
def test_the_settings_in_the_manual_load(tmp_path, page):
    examples = re.findall(r"```toml\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.DOTALL)
    assert examples and all(load(tmp_path, example) != Settings() for example in examples)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manuals_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
