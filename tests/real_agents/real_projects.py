"""Two published projects, and what the scripted model does in each: commands, and what each must print."""

from dataclasses import dataclass

from .dialects import Run

PORT = 8000


@dataclass
class Work(Run):
    prints: str = ""  # A pattern.


def does(*pairs):
    return [Work(command, prints=prints) for command, prints in pairs]


@dataclass
class RealProject:
    fetch: str  # Puts its archive in HOME.
    ignored: str
    runner: str  # A pattern for the command line of its tests.
    feature: list
    review: list
    serve: str  # The files of the current folder, on PORT.
    dependency: list
    last: list
    on_main: dict  # Words that files must hold in the end.


CACHETOOLS = RealProject(
    fetch="python3 -m pip download --no-deps --no-binary cachetools --dest ~ cachetools==5.5.2",
    ignored="__pycache__/\n*.egg-info/\nbuild/\n",
    runner=r"^\S*python -m pytest\b",
    feature=does(
        ("python -m pytest -q", r"\b216 passed"),
        ("pytest tests/test_keys.py -q 2>&1 | tail -3", r"\b5 passed"),
        ("python -c 'import cachetools; print(cachetools.__file__)'", r"/T-1/src/cachetools/__init__.py"),
        ("grep -rn 'class LRUCache' src --include='*.py'", r"__init__.py:\d+:class LRUCache"),
        (
            "cat > src/cachetools/fill.py <<'EOF'\ndef fill(cache):\n"
            "    return cache.currsize / cache.maxsize\nEOF\nwc -l src/cachetools/fill.py",
            r"^2 src",
        ),
        (
            "python - <<'EOF'\nfrom cachetools import LRUCache, fill\ncache = LRUCache(4)\n"
            "cache[1] = 1\nprint(fill.fill(cache))\nEOF",
            r"^0.25$",
        ),
        (
            "printf '%s\\n' 'from cachetools import Cache, fill' 'def test_empty():'"
            " '    assert fill.fill(Cache(2)) == 0' | tee tests/test_fill.py | wc -l",
            r"^3$",
        ),
        ("pytest -q tests/test_fill.py::test_empty", r"\b1 passed"),
        ('for f in lru lfu; do echo "$f $(pytest -q tests/test_$f.py | tail -1)"; done', r"lfu \d+ passed"),
        ("python -m unittest tests.test_fifo", r"^OK$"),
        ("python -c 'import multiprocessing as m; print(m.Pool(2).map(abs, [-1, -2]))'", r"\[1, 2\]"),
        ("git add -A && git commit -m 'Tell how full a cache is'", r"2 files changed"),
    ),
    review=does(("python -m pytest -q | tail -1", r"\b217 passed")),
    serve=f"python -m http.server {PORT}",
    dependency=does(
        ("pip install humanize==4.9.0", r"Successfully installed humanize-4.9.0"),
        ("pip freeze | grep -i '^humanize' | tee requirements.txt", r"^humanize==4.9.0$"),
        (
            "printf '%s\\n' 'import humanize' 'def test_size():'"
            " '    assert humanize.intcomma(1000) == \"1,000\"' > tests/test_size.py"
            " && pytest -q tests/test_size.py",
            r"\b1 passed",
        ),
        ("pip wheel -q --no-deps -w /tmp/wheels . && ls /tmp/wheels", r"cachetools-5.5.2-py3-none-any.whl"),
    ),
    last=does(
        ("python -c 'import humanize, cachetools.fill; print(humanize.ordinal(4))'", r"^4th$"),
        ("PYTHONHASHSEED=1 timeout 100 pytest -q -x", r"\b218 passed"),
    ),
    on_main={"src/cachetools/fill.py": "currsize", "requirements.txt": "humanize==4.9.0"},
)

MINIMIST = RealProject(
    fetch="npm pack --pack-destination ~ minimist@1.2.6",
    ignored="node_modules/\n",
    runner=r"^node \S+/\.bin/tap ",
    feature=does(
        ("npm test 2>&1 | tail -4", r"total \.+ 163/163"),
        ("node test/dash.js", r"^# ok$"),
        ("node -p 6*7 2>&1", r"\A42\s*\Z"),  # With no warning about the sandbox's proxy.
        ("npx tape test/num.js | tail -5", r"^# ok$"),
        ("node -e \"console.log(require('./')(['-n', '5']).n * 2)\"", r"\b10\b"),
        (
            "cat > flags.js <<'EOF'\nvar parse = require('./');\n"
            "module.exports = (args) => Object.keys(parse(args)).slice(1);\nEOF\nwc -l flags.js",
            r"^2 flags.js",
        ),
        (
            "node --input-type=commonjs <<'EOF'\nconsole.log(require('./flags')(['-ab']).join())\nEOF",
            r"^a,b$",
        ),
        (
            "cat > test/flags.js <<'EOF'\nrequire('tape')('flags', (t) => {\n"
            "  t.deepEqual(require('../flags')(['-x']), ['x']);\n  t.end();\n});\nEOF\nnode test/flags.js",
            r"^# pass +1$",
        ),
        (
            'for f in test/{long,short}.js; do node "$f" | grep -c "^ok" | sed "s|^|$f |"; done',
            r"short.js 1\d",
        ),
        ("npm ls --depth=0", r"tape@3\."),
        ("npm run", r"coverage"),
        ("git add -A && git commit -m 'List the flags that were given'", r"2 files changed"),
    ),
    review=does(("npm test | tail -4", r"total \.+ 165/165")),
    serve="node -e \"require('http').createServer((q, r) => r.end(require('fs').readFileSync('.' + q.url)))"
    f'.listen({PORT})"',
    dependency=does(
        ("npm install --save-dev --save-exact is-number@7.0.0", r"added 1 package"),
        (
            "echo \"require('tape')('n', (t) => { t.ok(require('is-number')('5')); t.end(); })\""
            " > test/number.js && node test/number.js",
            r"^# pass +1$",
        ),
        ("npx --yes semver@7.6.3 --increment minor 1.2.6", r"^1.3.0$"),
        ("npm install --global semver@7.6.3 && semver --increment major 1.2.6", r"^2.0.0$"),
    ),
    last=does(
        ("node -p \"require('is-number')(require('./flags')(['-a']).length) && 'both'\"", r"^both$"),
        ("npm ci >/dev/null && CI=1 npm test | tail -4", r"total \.+ 167/167"),
    ),
    on_main={"flags.js": "Object.keys", "package.json": '"is-number": "7.0.0"'},
)

SHELL_WORK = does(
    ("id -u", r"^[1-9]\d*$"),
    ("find . -maxdepth 1 -name 'LICENSE*' | xargs wc -l | sort -n", r"\d+ ./LICENSE"),
    ("echo kept > /tmp/note && cat /tmp/note", r"^kept$"),
    ("mkdir -p ~/.cache/tool && echo warm > ~/.cache/tool/a && cat ~/.cache/tool/a", r"^warm$"),
    ('D=$(mktemp -d); touch "$D/a"; rm -rf "$D"; test -e "$D" || echo gone', r"^gone$"),
    ("OUT=out; mkdir -p $OUT/a && rm -rf $OUT && ls out 2>&1 | cat", r"No such file"),
    ("(seq 3 > /tmp/a) & (seq 4 > /tmp/b) & wait; cat /tmp/a /tmp/b | wc -l", r"^7$"),
    ("seq 4 | while read n; do echo $((n * n)); done | awk '{s += $1} END {print s}'", r"^30$"),
    ("diff <(echo a) <(echo b) | tail -1", r"^> b$"),
    ("printf '#!/bin/sh\\necho ran $1\\n' > /tmp/s.sh && chmod +x /tmp/s.sh && /tmp/s.sh it", r"^ran it$"),
    ("eval \"$(echo export SIZE=7)\"; bash -lc 'echo $SIZE; command -v wavedeck'", r"^7\n/.*wavedeck$"),
    ("tar czf /tmp/l.tgz LICENSE && tar tzf /tmp/l.tgz", r"^LICENSE$"),
    ("cp LICENSE /tmp/l && sed -i '1s/.*/first/' /tmp/l && head -1 /tmp/l", r"^first$"),
)

GIT_WORK = does(
    ("git log --format=%s main", r"^Merge T-1"),
    ("echo draft >> LICENSE && git stash && git stash list && git diff --stat", r"stash@\{0\}: WIP.*\s*\Z"),
    ("git stash pop -q && git diff --stat", r"LICENSE \| 1 \+"),
    ("git restore LICENSE && git status", r"working tree clean"),
    (
        "git switch -c side && echo a > side.txt && git add side.txt && git commit -m 'Try a side road'",
        "1 file",
    ),
    ("git switch - && echo b > road.txt && git add . && git commit -m Rod", r"1 file changed"),
    ("git commit --amend -m 'Take the main road'", r"\] Take the main road"),
    ("git rebase side && git log -2 --format=%s", r"^Take the main road\nTry a side road$"),
    ("git branch -D side", r"Deleted branch side"),
    ("git blame road.txt", r"\(Tester .* b$"),
    ("git worktree add -q /tmp/old HEAD~1 && ls /tmp/old && git worktree remove /tmp/old", r"^side.txt$"),
)
