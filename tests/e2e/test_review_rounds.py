"""Comments on lines, and the next round."""

import json

import pytest

from tests.support.simulation import Simulation
from wavedeck.supervisor.engine.inputs import Commented, CommentEdited
from wavedeck.supervisor.engine.state import LineComment
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.api.diffs import Diff
from wavedeck.supervisor.service.daemon.commenting import comment_at
from wavedeck.supervisor.service.project.paths import Project
from wavedeck.supervisor.service.queries.offline import open_client
from wavedeck.tui.cli.typed_commands import TYPED

KEY = "sk_live_9fQ2xLm7Zr4TbV8cYw1H"
PATCH = b"""diff --git a/a b:1.py b/a b:1.py
@@ -1,2 +1,2 @@
 one
-two
+TWO
@@ -20 +20 @@
-twenty
+TWENTY
diff --git a/gone b/gone
deleted file mode 100644
@@ -1 +0,0 @@
-last words
diff --git a/logo.png b/logo.png
Binary files a/logo.png and b/logo.png differ
"""


@pytest.mark.parametrize(
    ("place", "lines"),
    [
        ("a b:1.py:2", "TWO"),
        ("./a b:1.py:-2", "two"),
        ("a b:1.py:2-20", "TWO\n…\nTWENTY"),
        ("gone:1", "last words"),
    ],
)
def test_a_place_gives_its_lines(place, lines):
    assert comment_at(Diff("a", "b", PATCH), place).lines == lines
    assert TYPED.fullmatch(f"{place} see x:3 too").groups() == (place, "see x:3 too")


@pytest.mark.parametrize(
    ("place", "cause"),
    [
        ("a b:1.py:9", "lines of it: 1-2, 20"),
        ("a b:1.py:2-1", "backwards"),
        ("gonne:1", "Did you mean gone"),
        ("logo.png:1", "binary"),
        ("gone", "not a place"),
    ],
)
def test_a_place_outside_the_change_is_refused_with_the_cause(place, cause):
    with pytest.raises(Refusal, match=cause):
        comment_at(Diff("a", "b", PATCH), place)


@pytest.mark.parametrize("template", ["chore", "feature"])
def test_nothing_is_approved_or_merged_past_a_comment(template):
    world = Simulation({"T-1": []}, template=template).start(auto=False).run()
    world.tell(Commented("T-1", LineComment("a.py", 3, 3, False, "", "x = 1", "Name it")))
    world.crash()
    with pytest.raises(Refusal, match="not sent"):
        world.order(world.state.runs["T-1"].need.verb, "T-1")
    assert world.start(auto=True).run().phase("T-1") == "ready"
    world.tell(CommentEdited("T-1", 1))
    assert world.run().finished


@pytest.mark.slow
def test_comments_go_back_together_and_the_next_round_shows_only_the_authors_news(repo):
    repo.write(".gitignore", ".env\n")
    repo.write(".env", f"API_KEY={KEY}\n")
    repo.script("T-1", "echo $turn > notes.txt; [ $turn = 1 ] || git merge -q --no-edit main")
    repo.epic({"T-1": []}, gates='copy = [".env"]').run(expect=3)
    client = open_client(Project.find(repo.root))
    repo.wavedeck("diff", "T-1")
    repo.wavedeck("comment", "T-1", "notes.txt:-1", "Keep", "--this")
    client.comment("T-1", "T-1.out:1", "first try")
    client.edit_comment("T-1", 2, f"Not {KEY}")
    (folder := repo.root / ".worktrees/T-1" / "notes.txt").write_text("moved on\n")
    with pytest.raises(Refusal, match="changed since you looked"):
        client.comment("T-1", "notes.txt:1", "Stale")
    [handed_in] = [it["commit"] for it in client.status()["tickets"] if it["id"] == "T-1"]
    review = client.review("T-1", to_ship=True)
    assert review["change"] == client.change("T-1", to_ship=True) and review["has_later_work"]
    assert review["change"]["new"] == handed_in != client.change("T-1")["new"]
    folder.write_text("1\n")
    assert not client.review("T-1", to_ship=True)["has_later_work"]
    repo.write("others.txt", "from the base\n")
    repo.commit()
    client.down()
    assert [
        it["number"] for it in json.loads(repo.wavedeck("comment", "T-1", "--json").stdout)["comments"]
    ] == [1, 2]

    repo.wavedeck("reject", "T-1")
    repo.run(expect=3)
    prompt = repo.read("../prompt-T-1-implement-2")
    assert "T-1.out:1\n> T-1 turn 1\nNot [$API_KEY]" in prompt and "> kept\nKeep --this" in prompt
    assert "others.txt" in repo.git("ls-tree", client.change("T-1")["new"])
    for _ in range(2):  # Looking does not use it up.
        news = repo.wavedeck("diff", "T-1", "--since-review")
        assert "-1\n+2" in news.stdout and "others.txt" not in news.stdout and "Keep --this" in news.stderr


def test_a_need_speaks_of_comments_only_while_there_are_any():
    world = Simulation({"A": []}).start(auto=False).run()
    world.tell(Commented("A", LineComment("f", 1, 1, False, "c", "line", "Why?")))
    assert "comments" in world.state.runs["A"].need.reason
    world.tell(CommentEdited("A", None))
    assert world.state.runs["A"].need.reason == "Ready to merge" and len(world.said("A", "need")) == 1
