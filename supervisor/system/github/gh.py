"""GitHub's API, reached through `gh api`, so that signing in, hosts and proxies stay gh's business."""

import email
import json
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from email.message import Message
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ...errors import Refusal
from ..programs import run_program
from .quotas import LIMITS

Json = dict[str, Any]

TIMEOUT = 60
SHORT_WAIT = 5  # A rate limit that ends sooner than this is waited out.
DEFAULT_WAIT = 60  # What GitHub asks for when it names no time.
NEEDS_LOGIN = 4
RAW = "--allow-escape-sequences"
MORE = "pageInfo { hasNextPage endCursor }"
# Colour or a trace would get into the answer.
UNWANTED = frozenset({"GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG", "DEBUG"})
QUIET = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "NO_COLOR": "1"}

OWNER_AND_NAME = r"(?P<owner>\w[\w-]*)/(?P<name>(?!\.\.?(?:/|$))[\w.-]+?)"
ADDRESS = re.compile(
    rf"(?:(?:\w+://)?(?:[^@/]+@)?(?P<host>\w[\w.-]*)(?::\d+(?=/.+/))?[:/]/?)??{OWNER_AND_NAME}(?:\.git)?/?",
    re.ASCII,
)
SSH_ALIAS = re.compile(r"(www\.|ssh\.)?github(\.com)?([-_]\w+)?")

LIMITED = re.compile(r"rate limit|was submitted too quickly", re.IGNORECASE)
REDIRECTS = (301, 302, 307, 308)
MOST_REDIRECTS = 5


class Unavailable(Refusal):
    """GitHub cannot be reached, or asks for patience. The same call may work later."""

    transient = True

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


@dataclass(frozen=True)
class Repository:
    host: str
    owner: str
    name: str

    def __str__(self) -> str:
        return f"{self.owner}/{self.name}"

    @classmethod
    def named(cls, setting: str, env: Mapping[str, str]) -> "Repository":
        """The repository that `tracker.repo` names."""
        if not (match := ADDRESS.fullmatch(setting.strip())):
            raise Refusal("tracker.repo names no repository. Write OWNER/NAME, or HOST/OWNER/NAME.")
        return cls._of(match, env)

    @classmethod
    def behind(cls, url: str, env: Mapping[str, str]) -> "Repository | None":
        """The repository at a remote's URL, if that is on GitHub. No other host is ever sent a token."""
        if ":" not in url or not (match := ADDRESS.fullmatch(url)) or not match["host"]:
            return None
        found = cls._of(match, env)
        host = found.host
        known = host.startswith("github.") or host.endswith(".ghe.com") or host == env.get("GH_HOST")
        return found if known else None

    @classmethod
    def _of(cls, match: re.Match[str], env: Mapping[str, str]) -> "Repository":
        host = (match["host"] or env.get("GH_HOST") or "github.com").lower()
        return cls("github.com" if SSH_ALIAS.fullmatch(host) else host, match["owner"], match["name"])


def github_remotes(root: Path, env: Mapping[str, str]) -> dict[str, Repository]:
    """By the remote's name. A URL counts as it is written, and else as `insteadOf` rewrites it."""

    def git(*args: str) -> str:
        return _text(run_program(["git", *args], cwd=root, env=env, timeout=TIMEOUT).out)

    written = re.findall(r"^remote\.(.+)\.url (.+)$", git("config", "--get-regexp", r"^remote\."), re.M)
    rewritten = re.findall(r"^(.+)\t(.+) \(fetch\)", git("remote", "-v"), re.M) if written else []
    return {name: found for name, url in rewritten + written if (found := Repository.behind(url, env))}


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Message
    body: str
    complaint: str  # What gh itself said.


class Gh:
    def __init__(self, root: Path, env: Mapping[str, str], host: str) -> None:
        self._root, self._env, self._host = root, env, host
        self.limits = LIMITS[host]

    def graphql(self, query: str, **variables: object) -> Json:
        """Whatever does not exist, or is hidden from the user, comes back as None."""
        data, forbidden = self.partly(query, **variables)
        if forbidden:
            raise self.refusal(forbidden)
        return data

    def partly(self, query: str, **variables: object) -> tuple[Json, list[Json]]:
        """What the token may not read comes back as None too, along with GitHub's errors about it."""
        body = {"query": query, "variables": variables}
        reply = self._send("POST", "graphql", body, writes=query.startswith("mutation"))
        answer = self._parse(reply)
        faults = [fault for fault in answer.get("errors", ()) if fault.get("type") != "NOT_FOUND"]
        if any(fault.get("type") != "FORBIDDEN" for fault in faults) or not answer.get("data"):
            raise self.refusal(faults or [{"message": reply.complaint}])
        return answer["data"], faults

    def refusal(self, faults: list[Json]) -> Refusal:
        said = "; ".join(dict.fromkeys(fault["message"] for fault in faults)).rstrip(".")
        too_old = f"{self._host} is too old a version of GitHub." if "doesn't exist on type" in said else ""
        return Refusal(f"GitHub refused: {said}. {too_old or self._check_access}")

    def rest(self, method: str, path: str, **fields: object) -> Any:
        return self._parse(self._send(method, path, fields or None, writes=method != "GET"))

    def download(self, path: str) -> str:
        """Raw text, escape sequences included. Newer versions of gh print those only when asked."""
        reply = self._send("GET", path, None)
        return (self._send("GET", path, None, RAW) if RAW in reply.complaint else reply).body

    def every(
        self, first: Json, parent: Json, kind: str, field: str, selection: str, partly: bool = False
    ) -> Iterator[Any]:
        """The nodes of a connection's first page, and then of each later one."""
        query = f"""query NextPage($id: ID!, $after: String) {{
          node(id: $id) {{ ... on {kind} {{ {field}(first: 100, after: $after) {{
            {MORE} nodes {{ {selection} }} }} }} }} }}"""
        page = first
        yield from page["nodes"]
        while page["pageInfo"]["hasNextPage"]:
            variables = {"id": parent["id"], "after": page["pageInfo"]["endCursor"]}
            node = (self.partly(query, **variables)[0] if partly else self.graphql(query, **variables))[
                "node"
            ]
            if node is None:
                raise Unavailable("Something was deleted on GitHub while it was being read. Try again.")
            page = node[field]
            yield from page["nodes"]

    @property
    def _check_access(self) -> str:
        return f"`gh auth status --hostname {self._host}` shows the account and its scopes."

    def _parse(self, reply: Reply) -> Any:
        try:
            return json.loads(reply.body)
        except ValueError:
            raise Unavailable(f"{self._host} did not answer in JSON. Check the network or proxy.") from None

    def _send(
        self, method: str, path: str, body: Mapping[str, object] | None, *flags: str, writes: bool = False
    ) -> Reply:
        """gh does not follow a redirect with a body, as a renamed repository gives to every write."""
        for _ in range(MOST_REDIRECTS):
            reply = self._within_limits(method, path, body, *flags, writes=writes)
            place = urlsplit(reply.headers.get("location", ""))
            if reply.status not in REDIRECTS or place.hostname not in (self._host, f"api.{self._host}"):
                break
            path = place.path.removeprefix("/api/v3").lstrip("/") + f"?{place.query}" * bool(place.query)
        return self._accepted(reply)

    def _within_limits(
        self, method: str, path: str, body: Mapping[str, object] | None, *flags: str, writes: bool
    ) -> Reply:
        limits = self.limits
        for attempt in range(3):
            until = max(limits.until, limits.writes.free_at() if writes else 0)
            if (wait := until - time.time()) > SHORT_WAIT or attempt == 2:
                break
            time.sleep(max(wait, 0))
            limits.writes.spend(int(writes))
            reply = self._run(method, path, body, *flags)
            if (end := _end_of_limit(reply)) is None:
                return reply
            limits.until = end
        clock = time.strftime("%H:%M:%S", time.localtime(until))
        raise Unavailable(f"GitHub's rate limit is reached. Try again after {clock}.", max(wait, 1))

    def _accepted(self, reply: Reply) -> Reply:
        if reply.status >= 500:
            raise Unavailable(f"GitHub is failing ({reply.complaint}). Try again later.")
        if reply.status == 401:
            raise Refusal(f"{reply.complaint}. Sign in again with `gh auth login --hostname {self._host}`.")
        if reply.status >= 300:
            raise Refusal(f"GitHub refused ({reply.complaint or reply.status}). {self._check_access}")
        return reply

    def _run(self, method: str, path: str, body: Mapping[str, object] | None, *flags: str) -> Reply:
        command = ["gh", "api", "--include", f"--hostname={self._host}", f"--method={method}", *flags, path]
        try:
            outcome = run_program(
                [*command, "--input=-"] if body else command,
                input=json.dumps(body).encode() if body else b"",
                cwd=self._root,
                env={name: value for name, value in self._env.items() if name not in UNWANTED} | QUIET,
                timeout=TIMEOUT,
            )
        except FileNotFoundError:
            raise Refusal(
                "GitHub is reached through `gh`, which is not on PATH. "
                "Install it (https://cli.github.com), then run `gh auth login`."
            ) from None
        if outcome.exceeded:
            raise Unavailable(f"{self._host} did not answer in {TIMEOUT} s. Check the network.")
        printed, complaint = _text(outcome.out), " ".join(outcome.said.split())
        if outcome.status == NEEDS_LOGIN:
            raise Refusal(f"gh is not signed in. Run `gh auth login --hostname {self._host}`.")
        if not (status := re.match(r"HTTP/\S+ (\d+).*\n", printed)):
            raise Unavailable(f"Cannot reach {self._host} ({complaint}). Check the network.")
        headers, _, text = printed[status.end() :].partition("\n\n")
        return Reply(int(status[1]), email.message_from_string(headers), text, complaint)


def _text(output: bytes) -> str:
    """gh ends its header lines with CRLF."""
    return output.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")


def _end_of_limit(reply: Reply) -> float | None:
    """When calls are welcome again, if this one met a rate limit. GraphQL says so under status 200."""
    if reply.status != 429 and not LIMITED.search(reply.complaint):
        return None
    if (seconds := reply.headers.get("retry-after", "")).isdecimal():
        return time.time() + int(seconds)
    if reply.headers["x-ratelimit-remaining"] == "0" and (reset := reply.headers["x-ratelimit-reset"]):
        return max(float(reset), time.time()) + 1
    return time.time() + DEFAULT_WAIT
