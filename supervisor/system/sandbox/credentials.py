"""Takes the credentials, and what else cannot work in a sandbox, out of a tool's settings."""

import json
import re
from collections.abc import Callable
from typing import Any
from xml.etree import ElementTree

from ...secret_values import ASSIGNMENT, NAMES_SECRET, RANDOM, has_random_part, is_secret
from ...toml_files import parse_toml

URL = re.compile(r"""\b[a-z][a-z0-9+]{0,20}://(?:[^\s/"<>]*@)?[^\s"'<>,|]*""", re.I)
# A login, a query, and conda's token.
URL_CREDENTIALS = re.compile(r"(?<=://)(?!git@)[^/]*@|\?.*|(?<=[^/])/t/[^/]+(?=/)")
LOGIN = re.compile(
    r"auth(?!or(?!iz)|0)|credential|(?:username|login|otp|headers?)$|client.?cert|certfile", re.I
)
LOGIN_IN_TEXT = re.compile(
    r"PRIVATE KEY|\b(?:Bearer|Basic) \S{8}|(?:^|\s)--?[\w-]*(?:password|token) \S"
    r"|://[^/\s\[:]*:(?!\d+/)\S*@"  # A password with a slash in it.
)
PROXY = re.compile(r"(?:^|[._-])(?:https?|no)?proxy(?:host|port|user)?$", re.I)
FOLDER_WRITTEN = re.compile(
    r"(?:cache|store|tmp|temp|target|global|bin|state|logs|pkgs|envs).?(?:dir|folder)|localRepository"
    r"|(?:^|config_)(?:cache|prefix|tmp|globalconfig)$|^GO(?:PATH|BIN|(?:MOD)?CACHE)$",
    re.I,
)
ENTRY = re.compile(r"""\s*(?:- +)?["']?(\S+?)["']?(?:\s*=|:\s|:$|\s|$)\s*(.*)""")

Unwanted = Callable[[str, str], bool]


def without_logins(text: str) -> str:
    return URL.sub(lambda url: URL_CREDENTIALS.sub("", url[0]), text)


def shows_secret(name: str, value: str) -> bool:
    """Of a value without its logins. Stricter than masking: a setting left out costs less than a leak."""
    name = name if "://" not in name else ""
    segments = (segment for url in URL.findall(value) for segment in url.split("/")[3:])
    return bool(
        is_secret(name, value)
        or NAMES_SECRET.search(name)
        or LOGIN.search(name)
        or LOGIN_IN_TEXT.search(value)
        or (RANDOM.fullmatch(value) and "/" not in value and has_random_part(value))
        or any(len(part) >= 16 and part.isalnum() and has_random_part(part) for part in segments)
        or any(NAMES_SECRET.search(inner) for inner, *_ in ASSIGNMENT.findall(URL.sub("", value)))
    )


def is_useless(name: str, value: str) -> bool:
    """The sandbox has a proxy of its own, and the user's folders are missing or read-only there."""
    proxy = name in ("proxies", "proxy_servers") or (value and PROXY.search(name))
    return "/" not in name and bool(proxy or FOLDER_WRITTEN.search(name))


def cleaned(file: str, text: str, unwanted: Unwanted) -> str:
    """Comments go too, since old tokens are kept in them. Raises if the text is damaged."""
    if file.endswith(".toml"):
        table = _pruned(parse_toml(text.encode(), file), unwanted)
        return "".join(f"{as_toml(key)} = {as_toml(value)}\n" for key, value in table.items())
    if file.endswith(".xml"):
        return _cleaned_xml(text, unwanted)
    if file.endswith((".gradle", ".kts")):
        text = without_logins(re.sub(r"credentials\s*(?:\([^)]*\)\s*)?\{[^{}]*\}|(?<!\S)//.*", "", text))
        # A program cannot be mended line by line.
        return "" if re.search("password|credentials", text, re.I) or shows_secret("", text) else text
    return _cleaned_lines(text, unwanted, continued=file.endswith(".properties"))


def _cleaned_lines(text: str, unwanted: Unwanted, continued: bool) -> str:
    """INI, YAML and their kin. What is indented under a line goes with it."""
    if continued:
        text = re.sub(r"\\\n\s*", "", text).replace("\\:", ":")
    kept: list[tuple[int, str]] = []
    dropped_at = None
    for line in text.splitlines():
        line = without_logins(re.sub(r"(?:^|\s)[#;].*", "", line)).rstrip()
        depth = len(line) - len(line.lstrip()) + line.lstrip().startswith("- ")
        if not (entry := ENTRY.fullmatch(line)) or (dropped_at is not None and depth > dropped_at):
            continue
        name, value = ("", line.strip()) if "://" in entry[1] else (entry[1], entry[2].strip("\"'"))
        dropped_at = depth if unwanted(name, value) else None
        if dropped_at is None:
            kept.append((depth, line))
    result, below = "", 0
    for depth, line in reversed(kept):
        if below > depth or not line.endswith(":"):  # A heading left with nothing under it would mean null.
            result, below = f"{line}\n{result}", depth
    return result


def _pruned(value: Any, unwanted: Unwanted) -> Any:
    def text(inner: object) -> str:
        return without_logins(inner) if isinstance(inner, str) else ""

    if isinstance(value, dict):
        return {k: _pruned(inner, unwanted) for k, inner in value.items() if not unwanted(k, text(inner))}
    if isinstance(value, list):
        return [_pruned(inner, unwanted) for inner in value if not unwanted("", text(inner))]
    return text(value) or value


def as_toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_toml(key)} = {as_toml(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(as_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)


def _cleaned_xml(text: str, unwanted: Unwanted) -> str:
    root = ElementTree.fromstring(text.lstrip())
    for element in root.iter():
        element.tag, element.attrib = element.tag.rpartition("}")[2], {}
        element.text = without_logins(element.text or "")
    for parent in list(root.iter()):
        for child in list(parent):
            if child.tag == "server" or unwanted(child.tag, (child.text or "").strip()):
                parent.remove(child)
    return ElementTree.tostring(root, encoding="unicode") + "\n"
