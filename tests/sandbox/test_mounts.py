"""What a sandbox sees of the files. Writes are judged from outside."""

import os
from pathlib import Path

import pytest

from wavedeck.supervisor.system.sandbox import availability, bubblewrap
from wavedeck.supervisor.system.sandbox.spec import Mount


def put(path, text="text"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.mark.parametrize("online", [False, True])
def test_only_what_is_mounted_is_seen_and_only_what_is_writable_changes(box, scratch, online):
    checkout, tools = box.seen_home / "checkout", scratch / "tools"
    secrets = [
        put(p, "secret") for p in (box.seen_home / "key", checkout / ".env", tools / "token", scratch / "x")
    ]
    shown = [put(p, "shown") for p in (checkout / "objects/a", tools / "tool")]
    box.mounts += [
        Mount("read", checkout / "objects"),
        Mount("hide", checkout),
        Mount("hide", tools / "token"),
        Mount("hide", tools / "absent"),
        Mount("write", tools),
        Mount("read", tools),
        Mount("write", scratch / "absent"),
    ]
    places = [checkout, checkout / "objects", tools, scratch]
    script = f"cat {' '.join(map(str, secrets + shown))}; " + "".join(
        f"touch {place}/new && echo wrote; " for place in places
    )
    assert box.sh(script + f"touch here {box.seen_home}/there", online=online).text == "shownshown"
    assert (
        set(scratch.rglob("new")) == set() and (box.work / "here").exists() and (box.home / "there").exists()
    )
    assert box.sh(script, confined=False).text.startswith("secret" * 4)
    assert len(set(scratch.rglob("new"))) == 4


def test_the_root_holds_only_the_system(box, scratch):
    mark = scratch.name
    seen = box.sh(f"touch /dev/shm/{mark} /var/tmp/{mark} && ls -d /run /var/run /home /opt /tmp/* /usr /etc")
    assert set(seen.text.split()) - {str(scratch)} == {"/usr", "/etc"}
    assert not Path("/dev/shm", mark).exists() and not Path("/var/tmp", mark).exists()


@pytest.mark.skipif(os.geteuid() != 0 or not os.path.exists("/etc/shadow"), reason="only root owns /etc")
def test_root_cannot_read_what_others_cannot(box):
    script = "test -s /etc/shadow; echo $?; test -s /etc/passwd; echo $?"
    assert (box.sh(script).text, box.sh(script, confined=False).text) == ("1\n0", "0\n0")


@pytest.mark.parametrize(
    "plant",
    [
        "ln -s {victim} .config",
        "ln -s /oldroot{victim} .config",
        "mkdir .config; ln -s {victim} .config/tools; ln -s {victim}/file .config/settings",
        "touch .config",
        "mkdir -p .config/settings/full; mkfifo .config/tools; chmod 0 .config .",
    ],
)
def test_what_is_left_in_a_mount_points_place_is_neither_followed_nor_in_the_way(box, scratch, plant):
    (victim := scratch / "victim").mkdir()
    assert not box.sh(f"cd {box.seen_home}; {plant.format(victim=victim)}").status
    tool, settings = put(box.seen_home / ".config/tools/a", "a"), put(box.seen_home / ".config/settings", "b")
    box.mounts += [Mount("read", tool.parent), Mount("read", settings)]
    assert box.sh(f"cat {tool} {settings}; cd {box.seen_home}; mv .config moved && echo moved").text == "ab"
    assert not list(victim.iterdir())


def test_a_source_that_a_confined_program_turned_into_a_link_is_left_out(box, scratch):
    secret = put(scratch / "keys/key", "secret")
    (box.work / "exchange").symlink_to(secret.parent)
    box.mounts += [
        Mount("write", box.work / "exchange"),
        Mount("read", Path("/in"), box.work / "exchange/key"),
    ]
    script = "cat exchange/key /in; echo ran"
    assert (box.sh(script).text, box.sh(script, confined=False).text) == ("ran", "secretran")


def test_links_among_read_only_folders_do_not_stop_it(box, scratch):
    put(scratch / "tools/v1/bin/tool", "shown")
    put(scratch / "tools/v1/token", "secret")
    (current := scratch / "tools/current").symlink_to(scratch / "tools/v1")
    box.mounts += [
        Mount("read", path) for path in (current.parent, current / "bin", Path("/bin"), Path("/bin/sh"))
    ]
    box.mounts.append(Mount("hide", current / "token"))
    assert box.sh(f"cat {current}/bin/tool {current}/token").text == "shown"


def test_hiding_changes_nothing_in_a_folder_of_the_users_own(box):
    put(box.work / "real", "secret")
    (box.work / "token").symlink_to("real")
    box.mounts += [Mount("hide", box.work / "token"), Mount("hide", box.work / "absent")]
    assert box.sh("cat token; ls").text == "real\ntoken" and (box.work / "token").is_symlink()


def test_the_resolvers_settings_are_seen_through_their_link(box, scratch, monkeypatch):
    put(scratch / "run/resolv.conf", "shown")
    put(scratch / "run/other", "secret")
    (link := box.work / "resolv.conf").symlink_to("../run/resolv.conf")
    monkeypatch.setattr(bubblewrap, "RESOLVER", link)
    assert box.sh("cat resolv.conf ../run/other").text == "shown"


def test_bubblewrap_is_not_taken_from_the_path(box, monkeypatch):
    put(box.work / "bwrap", "#!/bin/sh\necho planted").chmod(0o755)
    monkeypatch.setenv("PATH", f"{box.work}:{os.environ['PATH']}")
    assert box.sh("echo real", env={"PATH": os.environ["PATH"]}).text == "real"


@pytest.mark.skipif(not os.path.exists("/proc/self"), reason="needs Linux")
def test_each_reason_why_it_cannot_start_comes_with_its_mend(scratch, monkeypatch):
    monkeypatch.setattr(bubblewrap, "PLACES", str(scratch))
    monkeypatch.setenv("PATH", str(scratch))
    put(scratch / "dnf").chmod(0o755)
    assert "sudo dnf install bubblewrap" in availability.trouble()
    put(scratch / "bwrap", "#!/bin/sh\necho 'bwrap: no uid map' >&2; exit 1").chmod(0o755)
    monkeypatch.setattr(availability, "CONTAINER_SIGNS", [scratch / "sign"])
    monkeypatch.setattr(availability, "APPARMOR", put(scratch / "rule", "1\n"))
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert "no uid map" in (why := availability.trouble()) and "apparmor_parser -r" in why
    put(scratch / "sign")
    assert "--security-opt" in availability.trouble()
    monkeypatch.setattr("sys.platform", "darwin")
    assert "needs Linux" in availability.trouble()
