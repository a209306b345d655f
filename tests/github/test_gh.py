import shutil
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.github_mock import HANG_UP, HOST
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.system.github.gh import Gh, Repository, Unavailable, github_remotes

QUERY = 'query Name { repository(owner: "acme", name: "shop") { nameWithOwner } }'
ANSWER = {"repository": {"nameWithOwner": "acme/shop"}}
SECONDARY = {"message": "You have exceeded a secondary rate limit."}
PRIMARY = {"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded for user ID 1."}]}


def ask(github):
    return Gh(github.repo.root, github.repo.env, HOST).graphql(QUERY)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://github.com/acme/shop", "github.com acme/shop"),
        ("https://user:secret@GitHub.com/acme/shop.js.git/", "github.com acme/shop.js"),
        ("git@github.com:acme/shop.git", "github.com acme/shop"),
        ("git@github.com:37/.github", "github.com 37/.github"),
        ("ssh://git@ssh.github.com:443/acme/shop.git", "github.com acme/shop"),
        ("git@github.com-work:acme/shop.git", "github.com acme/shop"),
        ("github-work:acme/shop", "github.com acme/shop"),
        ("https://github.corp.example/acme/shop.git", "github.corp.example acme/shop"),
        ("git@code.example:acme/shop.git", "code.example acme/shop"),
        ("git@gitlab.example:acme/shop.git", None),
        ("https://mirror.example/github.com/acme/shop", None),
        ("/srv/github.com/acme/shop", None),
        ("acme/shop", None),
    ],
)
def test_a_remote_is_recognised_by_its_url(url, expected):
    found = Repository.behind(url, {"GH_HOST": "code.example"})
    assert (found and f"{found.host} {found}") == expected


@given(st.text(alphabet='ab1./:@-" {}', max_size=14))
def test_a_setting_gives_plain_names_or_is_refused(setting):
    try:
        found = Repository.named(setting, {})
    except Refusal as refusal:
        assert "OWNER/NAME" in str(refusal)
    else:
        assert not set(found.owner + found.name) & set('/:@" {}')
        assert found.name not in (".", "..")


def test_a_url_counts_as_written_or_as_rewritten(repo):
    repo.git("config", "url.git@github.com:.insteadOf", "hub:")
    repo.git("remote", "add", "short", "hub:acme/shop")
    repo.git("remote", "add", "other", "/srv/shop.git")
    assert github_remotes(repo.root, repo.env) == {"short": Repository("github.com", "acme", "shop")}


def test_the_users_display_settings_do_not_reach_the_answer(github):
    github.repo.env |= {"GH_FORCE_TTY": "80", "CLICOLOR_FORCE": "1", "GH_DEBUG": "api", "GH_PAGER": "false"}
    assert ask(github) == ANSWER


def test_a_short_rate_limit_is_waited_out(github):
    github.before["Name"] = lambda: (403, {"Retry-After": "1"}, SECONDARY)
    started = time.time()
    assert ask(github) == ANSWER
    assert time.time() >= started + 1
    assert github.calls == ["Name", "Name"]


@pytest.mark.parametrize(
    "reply",
    [
        (403, {"Retry-After": "600"}, SECONDARY),
        (403, {}, SECONDARY),
        (429, {}, {"message": "Too many requests"}),
        (200, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(2**32)}, PRIMARY),
    ],
)
def test_nothing_is_sent_during_a_long_rate_limit(github, reply):
    github.before["Name"] = lambda: reply
    for _ in range(3):
        with pytest.raises(Unavailable, match=r"rate limit is reached. Try again after \d\d:\d\d"):
            ask(github)
    assert github.calls == ["Name"]


@pytest.mark.parametrize(
    ("reply", "kind", "said"),
    [
        (
            (403, {}, {"message": "Resource not accessible"}),
            Refusal,
            "Resource not accessible.*gh auth status",
        ),
        ((200, {}, {"errors": [{"message": "Field 'x' doesn't exist"}]}), Refusal, "Field 'x' doesn't exist"),
        ((502, {}, "<html>Bad gateway</html>"), Unavailable, "502"),
        ((200, {}, "<html>Sign in to this network</html>"), Unavailable, "did not answer in JSON"),
        (HANG_UP, Unavailable, "Cannot reach github.localhost .*EOF"),
    ],
)
def test_a_failure_is_named_and_known_as_passing_or_not(github, reply, kind, said):
    github.outage = reply
    with pytest.raises(Refusal, match=said) as caught:
        ask(github)
    assert caught.type is kind


@pytest.mark.parametrize("token", ["expired", ""])
def test_it_says_how_to_sign_in(github, token):
    github.repo.env |= {"GH_TOKEN": token, "GH_ENTERPRISE_TOKEN": token}
    with pytest.raises(Refusal, match=f"gh auth login --hostname {HOST}"):
        ask(github)


def test_it_says_what_to_install(github):
    (github.repo.home / "git").symlink_to(shutil.which("git"))
    with pytest.raises(Refusal, match="not on PATH"):
        Gh(github.repo.root, {"PATH": str(github.repo.home)}, HOST).graphql(QUERY)
