"""The code that is sent to a host: ours, and the libraries that the worker needs. None of it is compiled."""

import hashlib
import io
import tarfile
from functools import cache
from importlib.util import find_spec
from pathlib import Path

PACKAGES = ("wavedeck.supervisor", "wavedeck.tui", "click", "jinja2", "markupsafe", "platformdirs", "yaml")
COMPILED = (".so", ".c", ".pyi")  # The libraries do without their speed-ups.
LEFT_OUT = ("wavedeck/tui/console/", "wavedeck/tui/demo/")


@cache
def _files() -> dict[str, Path]:
    files = {}
    for package in PACKAGES:
        spec = find_spec(package)
        assert spec and spec.origin
        top = Path(spec.origin).parent
        for path in sorted(top.rglob("*")):
            name = f"{package.replace('.', '/')}/{path.relative_to(top)}"
            if path.is_file() and path.suffix not in COMPILED and not name.startswith(LEFT_OUT):
                files[name] = path
    return files


@cache
def bundle_digest() -> str:
    digest = hashlib.sha256()
    for name, path in _files().items():
        if path.parent.name != "__pycache__":
            digest.update(f"{name}\0".encode() + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:16]


@cache
def bundle_archive() -> bytes:
    """With whatever bytecode there is, which spares a Python of the same version a slow first start."""
    with io.BytesIO() as packed:
        with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=2) as archive:
            for name, path in _files().items():
                if path.parent.name != "__pycache__" or path.suffix == ".pyc":
                    entry, content = tarfile.TarInfo(name), path.read_bytes()
                    entry.size, entry.mtime = len(content), int(path.stat().st_mtime)
                    archive.addfile(entry, io.BytesIO(content))
        return packed.getvalue()
