"""The prefixes of hosts without containers: ssh's, and the user's own."""

import os
from collections.abc import Sequence
from pathlib import Path

from .transport import Prefix

# The first value that ssh is given wins, so these outrank the user's config.
SSH_OPTIONS = {
    "BatchMode": "yes",
    "StrictHostKeyChecking": "yes",
    "ForwardAgent": "no",
    "ForwardX11": "no",
    "ClearAllForwardings": "yes",
    "Tunnel": "no",
    "RemoteCommand": "none",
    "PermitLocalCommand": "no",  # What it prints would join the stream.
    "EscapeChar": "none",
    "ControlMaster": "no",
    "ControlPath": "none",  # A master whose link was cut hangs every new session.
    "ConnectTimeout": "15",
    "ServerAliveInterval": "5",
    "ServerAliveCountMax": "3",
}
SSH_ENV = {"SSH_ASKPASS_REQUIRE": "never"}  # A jump host's ssh gets none of the options.
EXEC_PROGRAMS = ("docker", "podman", "nerdctl", "kubectl", "oc")


def ssh_prefix(destination: str) -> Prefix:
    rest = (*(f"-o{name}={value}" for name, value in SSH_OPTIONS.items()), "--", destination)
    login = f"`ssh {destination}`"
    advice = (
        ("has changed and you have", f"Its host key has changed. Run {login} to see what to do."),
        ("requested strict checking", f"Its host key is not known. Run {login} once, and check the key."),
        ("Permission denied (", f"It refuses the login. Have {login} work unasked, by a key or ssh-agent."),
    )
    return Prefix(("ssh", "-T", *rest), ("ssh", "-tt", *rest), joins=True, advice=advice)


def own_prefix(words: Sequence[str], with_terminal: Sequence[str], root: Path) -> Prefix:
    program, *rest = _located(words, root)
    name = os.path.basename(program)
    if name == "ssh":
        terminal = (program, "-tt", *(word for word in rest if word != "-T"))
    elif name in EXEC_PROGRAMS:
        terminal = (
            program,
            *("-it" if word in ("-i", "--interactive", "--stdin") else word for word in rest),
        )
    else:
        terminal = ()
    return Prefix((program, *rest), _located(with_terminal, root) or terminal, joins=name == "ssh")


def _located(words: Sequence[str], root: Path) -> tuple[str, ...]:
    if not words or "/" not in words[0]:
        return tuple(words)
    return (str(root / os.path.expanduser(words[0])), *words[1:])
