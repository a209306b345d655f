"""How to run wavedeck's own code as a program, whether it is installed or lies unpacked on another host."""

import shlex
import sys
import sysconfig
from pathlib import Path

from .files import write_atomically

# A Python that reads no site-packages has nothing installed. This folder holds the package and its libraries.
UNPACKED = Path(__file__).parents[3] if sys.flags.no_site else None
FROM_FOLDER = "import sys; sys.path.insert(0, sys.argv.pop(1))"
RUN_MODULE = "import runpy; runpy.run_module(sys.argv.pop(1), run_name='__main__', alter_sys=True)"
LAUNCHER = """\
#!/bin/sh
case $1 in report | --version) exec {command} "$@" ;; esac
echo 'Only `wavedeck report` works on this host. The other commands work where the supervisor runs.' >&2
exit 1
"""


def module_command(module: str, *, ignore_variables: bool = False, site_packages: bool = False) -> list[str]:
    """Unpacked, it always ignores Python's variables, and has the host's `site_packages` only if asked."""
    if not UNPACKED:
        return [sys.executable, "-EP" if ignore_variables else "-P", "-m", module]
    options = "-EPc" if site_packages else "-ISc"
    return [sys.executable, options, f"{FROM_FOLDER}; {RUN_MODULE}", str(UNPACKED), module]


def own_programs() -> tuple[Path, ...]:
    """A sandbox must see these, with the installations that they belong to."""
    return (Path(sys.executable),) if UNPACKED else (Path(sys.executable), _installed_command())


def own_source() -> tuple[Path, ...]:
    """The further folders that a sandbox must see."""
    return (UNPACKED,) if UNPACKED else ()


def write_launcher(path: Path) -> None:
    """Makes it the `wavedeck` command."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not UNPACKED:
        path.unlink(missing_ok=True)
        path.symlink_to(_installed_command())
        return
    main = f"{FROM_FOLDER}; from wavedeck.tui.cli import main; main()"
    script = LAUNCHER.format(command=shlex.join([sys.executable, "-ISc", main, str(UNPACKED)]))
    write_atomically(path, script.encode(errors="surrogateescape"))
    path.chmod(0o700)


def _installed_command() -> Path:
    return Path(sysconfig.get_path("scripts"), "wavedeck")
