import socket
import venv
from pathlib import Path

import pytest

from wavedeck.supervisor.system.executor import LocalExecutor
from wavedeck.supervisor.system.sandbox.availability import trouble
from wavedeck.supervisor.system.sandbox.confined import ConfinedExecutor
from wavedeck.supervisor.system.sandbox.mirrors import home_files
from wavedeck.supervisor.system.sandbox.spec import Mount, Sandbox
from wavedeck.supervisor.system.sandbox.toolchains import toolchain_mounts
from wavedeck.supervisor.system.sandbox.variables import passed


class Home:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()

    def write(self, *names, text="", mode=0o644):
        for path in (self.folder / name for name in names):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            path.chmod(mode)

    def program(self, *names, text="#!/bin/sh\n"):
        self.write(*names, text=text, mode=0o755)

    def link(self, name, target):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).symlink_to(self.folder / target)

    def mounts(self, path, programs=(), **env):
        env |= {"HOME": str(self.folder), "PATH": ":".join(str(self.folder / name) for name in path.split())}
        mounts = toolchain_mounts(env, [self.folder / name for name in programs])
        assert all(mount.mode != "write" for mount in mounts)
        return [mount for mount in mounts if not mount.path.is_relative_to("/opt")]

    def shows(self, mounts, name):
        over = [mount for mount in mounts if (self.folder / name).is_relative_to(mount.path)]
        return bool(over) and max(over, key=lambda mount: len(mount.path.parts)).mode == "read"

    def check(self, mounts, shown, unseen):
        assert [name for name in shown.split() if not self.shows(mounts, name)] == []
        assert [name for name in unseen.split() if self.shows(mounts, name)] == []


@pytest.fixture
def home(scratch):
    return Home(scratch / "home")


@pytest.mark.parametrize(
    ("program", "needed", "unseen"),
    [
        (".pyenv/shims/python", ".pyenv/versions/3.12/bin/python", ".pyenv/versions/3.12/.env"),
        (".nvm/versions/node/v22/bin/node", ".nvm/nvm.sh", ".nvm/.git/config"),
        (
            ".cargo/bin/cargo",
            ".rustup/toolchains/stable/bin/rustc",
            ".cargo/credentials.toml .cargo/registry/a",
        ),
        (".local/share/mise/shims/go", ".local/share/mise/installs/go/1/VERSION", ".local/share/keyrings/a"),
        (".local/bin/black", ".local/lib/python3.12/site-packages/black.py", ".local/share/a .local/state/a"),
        ("conda/condabin/conda", "conda/conda-meta/history conda/ssl/cacert.pem", "conda/etc/a.token"),
        ("sdk/go/bin/go", "sdk/go/pkg/tool/vet sdk/go/src/fmt/a.go", "sdk/notes"),
        ("go/bin/lint", "", "go/src/private/a.go go/pkg/mod/a"),
        ("app/node_modules/.bin/tsc", "app/node_modules/dependency/a.js", "app/.env app/index.js"),
        ("project/bin/tool", "project/lib/tool.rb", "project/.env project/config/database.yml"),
        ("project/bin/python", "project/pyvenv.cfg project/lib/a.py", "project/.env project/app.py"),
        ("bin/tool", "", "bin/notes bin/old/a lib/a"),
        ("tool", "", "notes .ssh/id_rsa"),
    ],
)
def test_a_program_on_path_comes_with_what_it_needs_and_no_more(home, program, needed, unseen):
    home.program(program)
    home.write(*needed.split(), *unseen.split())
    home.check(home.mounts(str(Path(program).parent)), f"{program} {needed}", unseen)


def test_links_wrappers_and_interpreters_are_followed(home):
    home.program("pythons/3.12.1/bin/python", "tools/real/bin/start", ".local/share/claude/versions/2")
    home.write("pythons/3.12.1/lib/python3.12/os.py", ".local/bin/notes", ".ssh/id_rsa", "tools/other/a")
    home.link("pythons/3.12", "pythons/3.12.1")
    home.link("my venv/bin/python", "pythons/3.12/bin/python")
    home.write("my venv/pyvenv.cfg")
    home.program("tools/black", text=f"#!/bin/sh\n'''exec' \"{home.folder}/my venv/bin/python\" \"$0\"\n")
    home.program(
        ".local/bin/wrapper", text='#!/bin/sh\nexec $HOME/tools/real/bin/start -i ~/.ssh/id_rsa "$@"'
    )
    for name, target in {"black": "tools/black", "key": ".ssh/id_rsa", "loop": ".local/bin/loop"}.items():
        home.link(f".local/bin/{name}", target)
    mounts = home.mounts(".local/bin")
    shown = (
        "tools/black tools/real/bin/start pythons/3.12/lib pythons/3.12.1/lib .local/share/claude/versions/2"
    )
    home.check(mounts, shown, ".local/bin/notes .ssh/id_rsa tools/other/a")
    assert home.shows(mounts, "my venv/pyvenv.cfg")


def test_a_home_that_is_a_link_shows_and_hides_under_both_names(home, scratch):
    home.program(".pyenv/shims/python")
    home.write(".pyenv/.env", "notes")
    (scratch / "alias").symlink_to(home.folder)
    mounts = toolchain_mounts({"HOME": str(scratch / "alias"), "PATH": f"{scratch}/alias"})
    for home.folder in (scratch / "home", scratch / "alias"):
        home.check(mounts, ".pyenv/shims/python", ".pyenv/.env notes")


def test_only_a_named_programs_editable_packages_are_shown(home):
    site = "venv/lib/python3.12/site-packages"
    home.program("venv/bin/tool")
    home.write("venv/pyvenv.cfg", "a/pkg/__init__.py", "a/.env", "b/code/x.py", "b/notes")
    home.write(f"{site}/a.pth", text=f"{home.folder}/a\n")
    home.write(f"{site}/__editable___b_finder.py", text=f"MAPPING = {{'b': '{home.folder}/b/code'}}")
    home.check(home.mounts("none", ["venv/bin/tool"]), f"{site} a/pkg b/code", "a/.env b/notes")
    home.check(home.mounts("venv/bin"), site, "a/pkg b/code")


def test_credentials_and_sockets_in_an_installation_are_hidden(home):
    home.program("env/bin/python")
    home.write("env/conda-meta/history", "env/etc/npmrc", "env/var/run/a")
    home.write("env/pip.conf", text="[global]\nindex-url = https://a:b@mirror.test/\n")
    home.write("env/etc/conda/activate.d/mine.sh", text="export API_KEY=x7Kq2Lm9Zr4Tw8Bn\n")
    home.write("env/etc/conda/activate.d/go.sh", text="export CGO_ENABLED=0\n")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(home.folder / "env/var/run/db"))
        unseen = "env/pip.conf env/etc/conda/activate.d/mine.sh env/var/run/db"
        home.check(home.mounts("env/bin"), "env/etc/npmrc env/etc/conda/activate.d/go.sh", unseen)


def test_certificates_and_local_packages_are_shown_without_keys(home):
    home.write("ca.pem", "certs/a.pem", "npm-ca.pem", "index/simple/a", "index/files/a.whl", "index/notes")
    home.write("certs/mine.pem", "both.pem", text="-----BEGIN PRIVATE KEY-----")
    home.write(".npmrc", text="cafile=~/npm-ca.pem\n")
    named = {"SSL_CERT_FILE": "ca.pem", "SSL_CERT_DIR": "certs", "PIP_CERT": "both.pem", "PIP_FIND_LINKS": ""}
    env = {name: str(home.folder / path) for name, path in named.items()}
    mounts = home.mounts("none", **env, PIP_INDEX_URL=f"file://{home.folder}/index/simple/")
    shown = "ca.pem certs/a.pem npm-ca.pem index/simple/a index/files/a.whl"
    home.check(mounts, shown, "certs/mine.pem both.pem index/notes .npmrc")


def test_the_search_is_repeated_only_when_a_tool_is_installed(home):
    home.program(".local/bin/a", *(f".cargo/bin/{n}" for n in range(20)))
    path = ".local/bin .cargo/bin .deno/bin"
    first = home.mounts(path)
    assert len(first) == 2 and home.mounts(path)[0] is first[0]
    home.program(".deno/bin/deno")
    assert home.shows(home.mounts(path), ".deno/bin/deno")
    home.program("tools/new")
    home.link(".local/bin/new", "tools/new")
    assert home.shows(home.mounts(path), "tools/new")


def test_a_linked_tool_runs_in_a_real_sandbox_where_no_token_can_be_read(home, scratch):
    if reason := trouble():
        pytest.skip(reason)
    venv.create(home.folder / "tools/greet", symlinks=True)
    home.program("tools/greet/bin/greet", text=f"#!{home.folder}/tools/greet/bin/python\nprint('hello')\n")
    home.link(".local/bin/greet", "tools/greet/bin/greet")
    holders = (".ssh/id_rsa", ".local/bin/notes", "tools/greet/credentials", ".npmrc")
    home.write(*holders, text="fund=false\n_authToken=hush\n")
    env = {"HOME": str(home.folder), "PATH": f"{home.folder}/.local/bin:/usr/bin:/bin", "NPM_TOKEN": "hush"}
    private = Home(scratch / "private")
    for name, text in home_files(env).items():
        private.write(name, text=text)
    sandbox = Sandbox([Mount("write", home.folder, private.folder), *toolchain_mounts(env)], passed(env))

    def said(executor):
        script = f"greet; cat {' '.join(holders)}; env"
        return executor.run(["sh", "-c", f"cd; {script}"], home.folder, env=env, input=b"", timeout=30).text

    local = LocalExecutor("test")
    assert said(local).count("hush") == len(holders) + 1
    inside = said(ConfinedExecutor(local, lambda _: sandbox, print))
    assert inside.startswith("hello\nfund=false\n") and "hush" not in inside
