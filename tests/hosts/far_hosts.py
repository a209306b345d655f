"""Hosts on this machine: each is a HOME of its own, behind a prefix whose link can be cut."""

import json
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.waiting import until
from wavedeck.supervisor.service.project.paths import Project
from wavedeck.supervisor.service.queries.offline import open_client

# The two `cat`s are the link. Like kubectl, it exits 0 whatever has become of that.
PREFIX = r"""#!/bin/bash
export HOME=$1; shift; cd || exit
[ -e cut ] && { echo "No route to host" >&2; exit 0; }
relay() { echo $BASHPID >> relays; exec cat 2>&-; }
: > relays; echo $$ > worker
exec env -i HOME="$HOME" PATH="$PATH" "$@" < <(relay) > >(relay)
"""
# A container is a folder. To remove it ends whatever has that as its HOME.
DOCKER = r"""#!/bin/bash
top=$(dirname "$0")/..
case $1 in
ps) [ ! -e "$top/engine-down" ] || exit 1
    for name in $(ls "$top/containers"); do
        [[ $* = *running* && -e $top/containers/$name/stopped ]] || echo "$name"; done ;;
start) rm -f "$top/containers/$2/"{stopped,cut} ;;
run) name=${3#--name=}; echo "$name" >> "$top/made"; cp -a "$top/image" "$top/containers/$name" ;;
exec) name=$3; shift 3; exec "$top/prefix" "$(realpath "$top/containers/$name")" "$@" ;;
rm) home=$(realpath "$top/containers/$4")
    kill -9 $(grep -slzxF "HOME=$home" /proc/[0-9]*/environ | cut -d/ -f3); rm -rf "$home" ;;
esac
"""
WAIT = 'until [ -e "$HOME/{}" ]; do sleep 0.05; done'.format
SHARED = ("steps", "passed")


class FarHost:
    def __init__(self, repo, name):
        self.name, self.home = name, repo.home / name
        self.home.mkdir()
        (prefix := repo.write("../prefix", PREFIX)).chmod(0o755)
        self.settings = f"[hosts.{name}]\nprefix = {json.dumps([str(prefix), str(self.home)])}\n"
        for shared in SHARED:
            (self.home / shared).symlink_to(repo.home / shared)

    def write(self, name, text=""):
        (self.home / name).write_text(text)

    def await_file(self, name):
        until((self.home / name).exists, 25, what=lambda: f"{name} on {self.name}")
        return self.home / name

    def folder(self, ticket):
        return next(self.home.glob(f".local/share/wavedeck/mirrors/*/shop/.worktrees/{ticket}"), None)

    def cut(self, how=signal.SIGKILL):
        cut_link(self.home, how)

    def mend(self):
        (self.home / "cut").unlink()

    def kill_worker(self):
        os.kill(int((self.home / "worker").read_text()), signal.SIGKILL)

    def processes(self, word=None):
        return [each for each in processes_in(self.home) if not word or word in (each.info["cmdline"] or ())]


def cut_link(home, how=signal.SIGKILL):
    (home / "cut").touch()
    for pid in (home / "relays").read_text().split():
        with suppress(ProcessLookupError):
            os.kill(int(pid), how)


def processes_in(home):
    found = psutil.process_iter(["environ", "cmdline"])
    return [
        each for each in found if Path((each.info["environ"] or {}).get("HOME", "/")).is_relative_to(home)
    ]


class Fleet:
    """A repository whose agents and gates run elsewhere. It is asked over its socket, which costs little."""

    def __init__(self, repo):
        self.repo, self.hosts = repo, []
        self.client = open_client(Project.find(repo.root))

    def host(self, name):
        self.hosts.append(host := FarHost(self.repo, name))
        return host

    def containers(self):
        """Returns the image, which each container's HOME is a copy of."""
        image = self.host("image")
        image.settings = '[hosts.box]\ncontainer = { image = "box", engine = "docker" }\n'
        (self.repo.home / "containers").mkdir()
        self.repo.write("../bin/docker", DOCKER).chmod(0o755)
        self.repo.env["PATH"] = f"{self.repo.home}/bin:{self.repo.env['PATH']}"
        return image

    def container(self, ticket):
        return next(self.repo.home.glob(f"containers/wavedeck-{ticket.lower()}-*"), None)

    def epic(self, tickets, tail="", **settings):
        hosts = "".join(f'{host.settings}python = "{sys.executable}"\n' for host in self.hosts)
        self.repo.epic(tickets, tail=f"{tail}\n[hosts.local]\nmax_agents = 0\n{hosts}", **settings)

    def row(self, ticket):
        return next(row for row in self.client.status("E-1")["tickets"] if row["id"] == ticket)

    def events(self, type=None):
        return [event for event in self.client.events(0) if type in (None, event["type"])]

    def story(self):
        told = (f"{event['ticket']} {event['type']}: {event['text']}" for event in self.events())
        logs = (*self.repo.home.glob("*/.local/share/wavedeck/mirrors/*/worker.log"), self.client.project.log)
        return "\n".join([*told, *(log.read_text() for log in logs)])

    def until(self, holds):
        return until(holds, 25, what=self.story)

    def await_phase(self, ticket, phase):
        self.until(lambda: self.row(ticket)["phase"] == phase)

    def await_need(self, ticket, kind):
        self.until(lambda: (self.row(ticket)["needs"] or {}).get("kind") == kind)

    def files(self, commit="main"):
        return set(self.repo.git("ls-tree", "--name-only", commit).split())

    def branches(self):
        return self.repo.git("for-each-ref", "--format=%(refname:short)").split()

    def kill_supervisor(self):
        supervisor = psutil.Process(self.client.status()["supervisor"]["pid"])
        for process in (supervisor.parent(), supervisor):
            process.kill()

    def close(self):
        self.repo.close()
        for home in (*(host.home for host in self.hosts), self.repo.home / "containers"):
            for process in processes_in(home):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
