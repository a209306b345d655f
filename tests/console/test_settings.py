"""Themes, keys, and the manual's account of them."""

import re
import tomllib
from pathlib import Path

import pytest
from rich.color import Color

from wavedeck.supervisor.errors import Refusal
from wavedeck.tui.console.actions.action_table import GROUPS, REVIEW_GROUPS
from wavedeck.tui.console.state.keymap import Keymap
from wavedeck.tui.console.theming import Colours, load_theme

MANUAL = Path(__file__).parents[2] / "docs/console.md"


def key_table(groups=GROUPS):
    rows = [
        f"| {' '.join(f'`{key}`' for key in action.keys.split())} | {action.help} | `{action.name}` |"
        for group in groups.values()
        for action in group
    ]
    return "\n".join(["| Key | Does | Name |", "|---|---|---|", *rows])


def luminance(colour):
    channels = Color.parse(colour).triplet.normalized
    red, green, blue = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def contrast(one, other):
    darker, lighter = sorted(map(luminance, (one, other)))
    return (lighter + 0.05) / (darker + 0.05)


def write_theme(folder, content):
    (folder / "themes").mkdir()
    (folder / "themes/mine.toml").write_bytes(content)


@pytest.mark.parametrize(
    ("name", "least"), [("dark", 4), ("light", 4.5), ("colour-blind", 4.5), ("high-contrast", 6.5)]
)
def test_every_ink_can_be_read_on_every_ground(name, least, tmp_path):
    colours = load_theme(name, tmp_path).colours.by_key()
    for style in ("text", "muted", "accent", "working", "attention", "ready", "success", "error"):
        for background in ("background", "surface", "selection", "added", "removed"):
            assert contrast(colours[style], colours[background]) >= least, (style, background)


def test_the_manuals_theme_loads_as_an_editor_may_save_it(tmp_path):
    example = re.search(r"```toml\n(like.*?)```", MANUAL.read_text(), re.S)[1]
    write_theme(tmp_path, example.replace("\n", "\r\n").encode("utf-8-sig"))
    mine, dark = (load_theme(name, tmp_path).colours for name in ("mine", "dark"))
    assert mine.accent != dark.accent and mine.text == dark.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'like = "dark"\ncolours.acent = "red"', "did you mean accent"),
        (b'like = "dark"\ncolours.text = "red link https://example.com"', "colours.text: write a colour"),
        (b'like = "mine"', "like: name one of"),
        (b'colours.text = "red"', "colours.background"),
        (b"[colours", "Correct the file"),
    ],
)
def test_a_faulty_theme_is_refused_by_file_and_cause(content, cause, tmp_path):
    write_theme(tmp_path, content)
    with pytest.raises(Refusal, match=f"mine.toml.*{cause}"):
        load_theme("mine", tmp_path)


def test_an_unknown_theme_lists_the_known(tmp_path):
    with pytest.raises(Refusal, match="colour-blind, dark, high-contrast, light, terminal"):
        load_theme("../dark", tmp_path)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"aprove": "A"}, "Did you mean approve"),
        ({"approve": "control-a"}, "control-a is not a key"),
        ({"detach": "q"}, "the agent needs q"),
        ({"approve": "y", "merge": "y"}, "also the key of approve"),
    ],
)
def test_faulty_keys_are_refused(keys, cause):
    with pytest.raises(Refusal, match=cause):
        Keymap(GROUPS, keys)


@pytest.mark.parametrize("groups", [GROUPS, REVIEW_GROUPS])
def test_no_key_has_two_actions(groups):
    keys = [key for group in groups.values() for action in group for key in action.keys.split()]
    assert len(keys) == len(set(keys))


def test_the_users_keys_win_in_the_review_too():
    keys = Keymap(GROUPS, {"thread": "w", "stop": "m", "copy": "c", "approve": "R"}, REVIEW_GROUPS)
    assert [keys.review.bound.get(key) for key in "wmcR"] == [None, None, "comment", "approve"]


def test_the_manual_has_the_table_of_actions_and_every_role():
    manual = MANUAL.read_text()
    assert key_table() in manual, "Paste the output of `python -m tests.console.test_settings` into it."
    assert key_table(REVIEW_GROUPS) in manual
    assert all(f"`{role}`" in manual for role in Colours.known_keys())
    example = tomllib.loads(re.search(r"```toml\n(\[keys.*?)```", manual, re.S)[1])
    assert Keymap(GROUPS, example["keys"]).bound["A"] == "approve"


if __name__ == "__main__":
    print(key_table(), key_table(REVIEW_GROUPS), sep="\n\n")
