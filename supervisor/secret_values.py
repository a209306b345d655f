"""Tells the secrets among the values of variables and files. A wrong mask garbles tickets and diffs."""

import json
import re
from collections.abc import Collection, Iterator

SECRET_WORD = "KEY|TOKEN|SECRET|PASS(?:W(?:OR)?D|PHRASE)?|PWD|CREDENTIAL|_PAT|_DSN|AUTH|SALT"
HINTS_AT_SECRET = re.compile(rf"(?:{SECRET_WORD}|WEBHOOK|PRIVATE)(?!(?<=AUTH)OR(?!IZ)|(?<=_PAT).)", re.I)
NAMES_SECRET = re.compile(rf"(?:{SECRET_WORD})S?[\d_]*$|(?:PASSWORD|SECRET|_KEY|_TOKEN)[_.-]", re.I)
NAMES_SETTING = re.compile(
    r"(?:UR[LI]|PREFIX|SUFFIX|PROVIDER|HOST|NAME|USER|EMAIL|_ID|TYPE|MODE|HEADER|ALGORITHM|BACKEND|DRIVER"
    r"|STORE|TABLE|FIELD|REGION|DOMAIN|ISSUER|AUDIENCE|SCOPE|POLICY|ENDPOINT|TTL|TIMEOUT|AGE|TIME|_MS|SECOND"
    r"|LIMIT|LENGTH|BYPASS|(?:CACHE|SORT|PARTITION|PRIMARY|FOREIGN|ROUTING|STORAGE|PROJECT)_?KEY)S?$"
    r"|EXPIR|(?<![A-Z])MAX_|^key$",
    re.I,
)
NAMES_PUBLIC = re.compile(r"PUBLIC|PUBLISHABLE|(?<![A-Z])ANON|SITE_?KEY|^(?:VITE|REACT_APP)_", re.I)
NAMES_PLACE = re.compile(r"^(?:OLD)?PWD$|(?:DIR|PATH|_FILE|SOCK|HOME)$", re.I)
PLACE = re.compile(r"\w+://|[~.]{0,2}/|[\w./-]+\.(?:json|pem|key|p8|p12)$")
URL_LOGIN = re.compile(r"://([^/\s:]*):([^/\s]+)@")
# Words that any ticket may use, and what stands in for a secret in an example or in code.
STAND_IN = re.compile(
    r"pass(?:word)?|secret|root|postgres|development|production|localhost|disabled|required|credentials"
    r"|\[?(?:[a-z]+[-_])?your[-_ ].*|(?:change|replace)[-_ ]?(?:me|this).*|<.*>|\$\{.*\}|(?-i:\$[A-Z_]+)"
    r"|(?:process\.env|os\.environ|os\.getenv|env\().*",
    re.I,
)
RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])(?![/~])(?!\S*[a-z]{12})[\w+/=-]{24,}")
# NAME=value, name: value and "name": "value", as in .env, .npmrc, INI, TOML, YAML and JSON.
ASSIGNMENT = re.compile(
    r"""(?<![\w.-])([\w.-]{1,100})["']?[ \t]*[:=][ \t]*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^\s"'{\[]+))"""
)
UNQUOTED_LINE = re.compile(r"""^[ \t]*(?:export +|- +)?([\w.-]{1,100})[ \t]*[:=][ \t]*([^\s"'#].*)""", re.M)
SHORTEST, LONGEST = 8, 4096

Found = tuple[str, tuple[str, bool]]  # One form of a secret: its label, and whether code must not hold it.


def has_random_part(value: str) -> bool:
    return any(
        re.search(r"\d\D+\d", run)
        or (re.search(r"\d", run) and re.search("[a-z][A-Z]", run))
        or (len(run) >= 16 and not re.search("[a-z]{5}", run))
        for run in re.findall("[A-Za-z0-9]{8,}", value)
    )


def _stands_in(value: str) -> bool:
    return bool(STAND_IN.fullmatch(value)) and not has_random_part(value)


def is_secret(name: str, value: str) -> bool:
    if any(user != password and not _stands_in(password) for user, password in URL_LOGIN.findall(value)):
        return True
    if NAMES_PLACE.search(name) or not HINTS_AT_SECRET.search(name):
        return False
    if has_random_part(value):
        return "://" in value or not (PLACE.match(value) and "." in value)
    return bool(NAMES_SECRET.search(name)) and not (NAMES_SETTING.search(name) or PLACE.match(value))


def _is_surely_secret(name: str, value: str) -> bool:
    """Ids, addresses and public keys are masked to be safe, but they belong in code."""
    named = NAMES_SECRET.search(name) and not NAMES_SETTING.search(name)
    webhook = "WEBHOOK" in name.upper() and "://" in value
    return bool(((named or webhook) and not NAMES_PUBLIC.search(name)) or URL_LOGIN.search(value))


def secrets_among(named: Collection[tuple[str, str]], *, in_file: bool = False) -> Iterator[Found]:
    """Each form in which a secret may be printed."""
    # A password that is also the name of the project or its database is all over the code.
    public = {value for name, value in named if value.isalpha() and NAMES_SETTING.search(name)}
    for name, value in named:
        random = in_file and RANDOM.fullmatch(value) and has_random_part(value)
        if len(value) <= 16 * LONGEST and (random or is_secret(name, value)):
            passwords = (password for _, password in URL_LOGIN.findall(value))
            lines, words = re.split(r"\r?\n|\\n", value), filter(has_random_part, value.split())
            for form in map(str.strip, (value, json.dumps(value)[1:-1], *passwords, *lines, *words)):
                ordinary = form in public or form.startswith("-----") or _stands_in(form)
                if SHORTEST <= len(form) <= LONGEST and not ordinary:
                    yield form, (f"[${name}]", _is_surely_secret(name, value))


def secrets_in_file(file: str, text: str) -> Iterator[Found]:
    if "\0" in text:
        return
    named = [(name, re.split(r"\s[#;]", rest)[0].strip()) for name, rest in UNQUOTED_LINE.findall(text)]
    # Within a line, a bare value without a digit is more likely a word of a comment.
    named += [(n, a or b or bare) for n, a, b, bare in ASSIGNMENT.findall(text) if a or b or _has_digit(bare)]
    yield from secrets_among(named, in_file=True)
    # A private key, or a file that is one token.
    words = text.split()
    for word in words if len(words) == 1 or "PRIVATE KEY-----" in text else ():
        alone = len(words) == 1 and HINTS_AT_SECRET.search(file) and "=" not in word[:-2]
        if (alone or RANDOM.fullmatch(word)) and SHORTEST <= len(word) <= LONGEST:
            yield word, (f"[{json.dumps(file)[1:-1]}]", True)


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))
