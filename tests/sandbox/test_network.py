"""What a sandbox reaches. It all happens in two network namespaces that are made here, and lead nowhere."""

import ast
import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from wavedeck.supervisor.system.sandbox import confined
from wavedeck.supervisor.system.sandbox.spec import Endpoint, Network

from .box import ENV, need_sandbox

HERE = Path(__file__).parent
PUBLIC, OWN, PRIVATE, SHARED, LINK = "11.0.0.2", "11.0.0.1", "10.9.0.2", "100.64.0.2", "169.254.7.2"
STAND_IN, OWN_STAND_IN = "198.18.0.2", "198.18.0.1"
HOSTS = f"""
127.0.0.1 localhost rebound.example.test
{PUBLIC} example.test www.example.test other.test mixed.test
{PRIVATE} intranet.example.test
{LINK} link.example.test
{STAND_IN} behind-vpn.test wiki.internal printer
{OWN_STAND_IN} own-end.test
127.0.0.1 mixed.test
"""
CALL = f"{confined.PYTHON} -IS caller.py"


@pytest.fixture(scope="module")
def enter(tmp_path_factory):
    """The start of a command line that runs on the machine `near`, which has a wire to `far`."""
    need_sandbox()
    tools = [
        shutil.which(tool, path=f"{os.defpath}:/usr/sbin:/sbin") for tool in ("unshare", "nsenter", "ip")
    ]
    if (
        not all(tools)
        or subprocess.run([tools[0], "-rn", tools[2], "link", "add", "type", "veth"]).returncode
    ):
        pytest.skip("needs unshare, nsenter and ip, and the right to make a network")
    unshare, nsenter, ip = tools
    (hosts := tmp_path_factory.mktemp("etc") / "hosts").write_text(HOSTS)
    with ExitStack() as running:

        def machine(name, *start):
            argv = [*start, sys.executable, "-IS", HERE / "servers.py", name]
            process = running.enter_context(subprocess.Popen(argv, stdin=-1, stdout=-1))
            assert process.stdout.readline()
            return process.pid, [nsenter, f"-t{process.pid}", "-U", "-n", "-m", "--preserve-credentials"]

        def wire(enter, last, *first):
            networks = (PUBLIC, PRIVATE, SHARED, LINK, STAND_IN)
            addresses = (f"addr add {a[:-1]}{last}/24 dev wire" for a in networks)
            lines = "\n".join([*first, *addresses, "link set wire up", "link set lo up"])
            subprocess.run([*enter, ip, "-batch", "-"], input=lines.encode(), check=True)

        _, near = machine("near", unshare, "-rnm")
        pid, far = machine("far", *near, unshare, "-n")
        wire(near, 1, f"link add wire type veth peer name wire netns {pid}")
        wire(far, 2)
        subprocess.run([*near, "mount", "--bind", hosts, "/etc/hosts"], check=True)
        yield near


@pytest.fixture
def call(box, enter, monkeypatch):
    shutil.copy(HERE / "caller.py", box.work)
    kept, run = confined._kept, confined.run_program
    monkeypatch.setattr(confined, "_kept", lambda *a, **k: ([*enter, *(made := kept(*a, **k))[0]], made[1]))
    monkeypatch.setattr(
        confined,
        "run_program",
        lambda argv, **k: run([*enter, *argv[len(enter) * (argv[0] == enter[0]) :]], **k),
    )

    def call(*calls, free=False, online=True):
        text = repr(calls).encode()
        if free:
            argv = [*enter, sys.executable, "-IS", HERE / "caller.py"]
            return ast.literal_eval(subprocess.check_output(argv, input=text).decode())
        outcome = box.sh(CALL, input=text, online=online)
        assert not outcome.status, outcome.said
        return ast.literal_eval(outcome.text)

    return call


def get(host, port=8000):
    return None, f"GET http://{host}:{port}/ HTTP/1.1\r\n\r\n"


def tunnel(host, port=8000):
    return None, f"CONNECT {host}:{port} HTTP/1.1\r\n\r\nhello\r\n\r\n"


def direct(host, port=8000):
    return (host.strip("[]"), port), "hello\r\n\r\n"


def outcomes(answers):
    """Who answered each, or else the status."""
    return [a.partition(" got ")[0].split()[-1] if " got " in a else a.split()[1] for a in answers]


def test_public_reaches_public_addresses_and_nothing_else(box, call):
    box.network = Network("public")
    good = [PUBLIC, "example.test", "mixed.test"]
    bad = [OWN, PRIVATE, SHARED, LINK, "127.0.0.1", "0.0.0.0", "2130706433", "localhost"]
    bad += ["intranet.example.test", "rebound.example.test"]
    assert all(" got " in answer for answer in call(*map(direct, good + bad), free=True))
    for way in (get, tunnel):
        box.refused.clear()
        assert outcomes(call(*map(way, good + bad + bad))) == ["far"] * 3 + ["403"] * 2 * len(bad)
        assert sorted(box.refused) == sorted(Endpoint(host, 8000) for host in bad)
    assert (
        outcomes(call(tunnel("[::1]"), tunnel("[::ffff:127.0.0.1]"), tunnel(f"[::ffff:{PRIVATE}]")))
        == ["403"] * 3
    )
    assert set(call(*map(direct, good + bad))) == {"no connection"}


def test_a_public_name_is_reached_at_the_address_that_a_vpn_stands_in_for_it(box, call):
    box.network = Network("public")
    hosts = ["behind-vpn.test", STAND_IN, "198.18.0x2", "wiki.internal", "printer", "own-end.test"]
    assert outcomes(call(*map(direct, hosts), free=True)) == ["far"] * 5 + ["near"]
    assert outcomes(call(*map(tunnel, hosts))) == ["far"] + ["403"] * 5


def test_abstract_sockets_are_out_of_reach(box, call):
    box.network, abstract = Network("public"), ("\0web", "hello\r\n\r\n")
    assert outcomes(call(abstract, free=True)) == ["near"] and call(abstract) == ["no connection"]


def test_on_the_hosts_network_the_proxy_serves_only_its_own_user(enter):
    pair = "s = socket.create_server(('127.0.0.1', 0)); c = socket.create_connection(s.getsockname())"
    ask = "a = s.accept()[0]; print(_is_ours(a)); os.getuid = lambda: 1234; print(_is_ours(a))"
    code = f"import os, socket; from {confined.__package__}.proxy import _is_ours; {pair}; {ask}"
    assert subprocess.check_output([*enter, sys.executable, "-c", code]).split() == [b"True", b"False"]


def test_a_refusal_names_the_setting_that_allows_it(box, call):
    box.network = Network("public")
    host, port = (answer.partition("\r\n")[0] for answer in call(tunnel(PRIVATE), get("localhost")))
    assert f"{PRIVATE}:8000" in host and f'[sandbox] network = ["public", "{PRIVATE}"]' in host
    assert "[sandbox] ports = [8000]" in port
    box.network = Network(("public", PRIVATE), (Endpoint("localhost", 8000),))
    assert outcomes(call(tunnel(PRIVATE), get("localhost"), get(PUBLIC), get(SHARED))) == [
        "far",
        "near",
        "far",
        "403",
    ]


def test_a_list_reaches_its_names(box, call):
    names = ["www.example.test", "WWW.Example.Test.", "example.test", "other.test", PUBLIC]
    names += ["intranet.example.test", "rebound.example.test", "link.example.test"]
    box.network = Network(("*.example.test",))
    assert outcomes(call(*map(get, names))) == ["far"] * 2 + ["403"] * 6
    box.network = Network(tuple(names[-3:]))
    assert outcomes(call(*map(get, names))) == ["403"] * 5 + ["far", "403", "403"]


def test_endpoints_are_reached_whatever_else_is_not(box, call):
    box.network = Network(
        "none", (Endpoint("localhost", 8000), Endpoint("127.0.0.1", 80), Endpoint(PRIVATE, 8000))
    )
    local = [
        direct("127.0.0.1"),
        direct("localhost"),
        direct("127.0.0.1", 80),
        direct("::1"),
        direct("127.0.0.1", 8001),
    ]
    control = call(*local, free=True)
    assert control[-1].endswith("near got hello||end") and call(*local) == [*control[:-1], "no connection"]
    assert outcomes(call(get(PRIVATE), get(PRIVATE, 8001), get(PUBLIC))) == ["far", "403", "403"]


def test_offline_has_no_network_and_host_has_all(box, call):
    box.network = Network("host")
    assert outcomes(call(direct("localhost"), direct(PRIVATE))) == ["near", "far"]
    box.mounts += confined._python_mounts()
    assert call(direct("localhost"), direct(PRIVATE), online=False) == ["no connection"] * 2


@pytest.mark.parametrize("proxies", [{}, {"http_proxy": "localhost:8001"}])
def test_a_connection_carries_one_request_with_its_whole_body(box, call, proxies):
    box.network = Network(("example.test",), proxies=proxies)
    post, second = "POST http://example.test:8000?a HTTP/1.1\r\nHost: other.test\r\n", get("other.test")[1]
    sized, chunked, streamed, upgraded, *malformed = call(
        (None, f"{post}Content-Length: 50000\r\n\r\n{'x' * 50000}{second}"),
        (None, f"{post}Transfer-Encoding: chunked\r\n\r\n2;x\r\nab\r\n0\r\n\r\n{second}"),
        (None, f"{post}Content-Length: 2\r\n\r\n", f"ab{second}"),
        (None, f"{post}Upgrade: websocket\r\n\r\n", "frames"),
        (None, f"{post}Content-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n"),
        (None, f"{post}A: b\n\n{second}"),
        (None, 'CONNECT a"b:1 HTTP/1.1\r\n\r\n'),
        (None, "GET / HTTP/1.1\r\n\r\n"),
    )
    assert sized.endswith(f"|{'x' * 50000}|end") and "/?a HTTP/1.1|Host: example.test:8000|" in sized
    assert chunked.endswith("|2\r\nab\r\n0\r\n\r\n|end") and streamed.endswith("|ab|end")
    assert "other.test" not in sized + chunked + streamed and "keep-alive" not in sized
    assert upgraded.endswith("|frames|end") and outcomes(malformed) == ["400"] * 4


def test_many_connections_are_open_at_once(box, call):
    box.network = Network("public")
    held = (None, f"CONNECT {PUBLIC}:8000 HTTP/1.1\r\n\r\nhello\r\n\r\n", "more")
    assert all(answer.endswith("far got hello|more|end") for answer in call(*[held] * 100))


@pytest.mark.parametrize("reach", ["public", "host"])
def test_the_users_proxy_is_used_from_outside(box, call, reach):
    url = "http://ann:hu%73h@localhost:8001"
    box.network = Network(
        reach, proxies={"http_proxy": url, "HTTPS_PROXY": url, "no_proxy": "a, .other.test"}
    )
    plain, tunnelled, unknown, exempt = call(
        get("example.test"), tunnel(PUBLIC), get("far.test"), get("other.test")
    )
    login = "Proxy-Authorization: Basic YW5uOmh1c2g="
    assert "near got GET http://example.test:8000/" in plain and login in plain
    assert f"near got CONNECT {PUBLIC}:8000" in tunnelled and login in tunnelled
    assert outcomes([unknown, exempt]) == ["near", "far"] and login not in exempt
    seen = box.sh("env; cat /proc/*/environ /proc/*/cmdline", online=True).text
    assert "ann:" not in seen and b"ann:".hex() not in seen
    assert "ann:" not in str(box.executor.command(["true"], box.work, ENV)[0])
    if reach == "public":
        assert outcomes(call(get(PRIVATE), get("intranet.example.test"), get("wiki"))) == ["403"] * 3


def test_the_users_proxy_may_speak_socks_or_be_down(box, call):
    box.network = Network(
        "public", proxies={"all_proxy": "socks5h://ann:hush@localhost", "http_proxy": "a:hush@localhost:1"}
    )
    through, down = call(tunnel("example.test"), get("example.test"))
    assert r"\x03ann\x04hush" in through and r"\x0cexample.test\x1f@" in through
    assert outcomes([down]) == ["502"] and "hush" not in down


async def test_a_shell_tells_of_each_refusal_once(box, call):
    (box.work / "calls").write_text(repr([get(PUBLIC), tunnel(PUBLIC)]))
    async with box.executor.shell(box.work, ENV, 30) as shell:
        assert not await shell.first_failure([f"{CALL} < calls"] * 2)
        assert box.refused == [Endpoint(PUBLIC, 8000)]


@pytest.mark.parametrize(
    "plant", ["true", "ln -s {0}/hooks in/hooks", "rmdir in; ln -s {0} in", "mkfifo in/hooks"]
)
def test_a_pane_notes_refusals_among_its_hooks_and_follows_no_link(box, call, plant):
    hooks, victim = box.work / "in/hooks", box.seen_home
    script = f"mkdir in; {plant.format(victim)}; {CALL}"
    argv, env = box.executor.command(["sh", "-c", script], box.work, ENV | {"WAVEDECK_HOOKS": str(hooks)})
    calls = [get(PUBLIC, port) for port in range(1, 61 if plant == "true" else 3) for _ in "12"]
    answers = subprocess.check_output(argv, env=env, input=repr(calls).encode(), timeout=30)
    assert set(outcomes(ast.literal_eval(answers.decode()))) == {"403"} and not list(victim.iterdir())
    if plant == "true":
        notes = list(map(json.loads, hooks.read_text().splitlines()))
        assert len(notes) == len({note.pop("port") for note in notes}) == 50
        assert notes[0] == {"hook_event_name": "HostRefused", "host": PUBLIC}
