"""What the detected commands of setup are known to depend on."""

import json
from types import SimpleNamespace

import pytest

from wavedeck.supervisor.engine.job_base import JobSettings
from wavedeck.supervisor.service.jobs.setup_reuse.setup_inputs import matches_any
from wavedeck.supervisor.service.jobs.setup_reuse.setup_plan import plan_setup

PROJECT = '[project]\nname = "shop"\n'
HATCH = f'[build-system]\nrequires = ["hatchling"]\n{PROJECT}'
FLIT = f'[build-system]\nbuild-backend = "flit_core.buildapi"\n{PROJECT}dynamic = ["version", "description"]'
ATTR = f'{PROJECT}dynamic = ["version"]\n[tool.setuptools.dynamic]\nversion = {{ attr = "shop.about.V" }}'
VENV = "wavedeck:venv"


def plan(top, command, files, inputs=None):
    for name, text in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text if isinstance(text, str) else json.dumps(text))
    repo = SimpleNamespace(folder=top, run=lambda *words: SimpleNamespace(fields=list(files)))
    return plan_setup(JobSettings(setup=(command,), inputs=inputs), top, repo, "", {})


@pytest.mark.parametrize(
    ("command", "files", "input"),
    [
        ("npm ci", {"package.json": {"scripts": {"prepare": "is-ci || husky install"}}}, "a/b/package.json"),
        ("npm ci", {"package.json": {"scripts": {"postinstall": "patch-package"}}}, "patches/left-pad.patch"),
        ("npm ci", {"package.json": {"dependencies": {"a": "file:libs/a"}}}, "libs/a/index.js"),
        ("npm ci", {"package.json": {"dependencies": {"a": "libs/a.tgz"}}}, "libs/a.tgz"),
        ("npm ci", {"test/package.json": {"scripts": {"install": "make"}}}, ".npmrc"),
        ("npm install --no-package-lock", {"package.json": "not JSON"}, "db/schema.prisma"),
        (VENV, {"requirements.txt": "-r pins/all.in\n-e .", "pins/all.in": "-c more.in"}, "pins/more.in"),
        (VENV, {"requirements.txt": "a @ git+https://example.com/a@v1\nb>1 # a/b"}, "requirements.txt"),
        (VENV, {"pyproject.toml": PROJECT, "uv.lock": 'source = { editable = "." }'}, "uv.lock"),
        (VENV, {"pyproject.toml": f'{HATCH}dynamic = ["version"]\n[tool.hatch.version]\npath = "v"'}, "v"),
        (VENV, {"pyproject.toml": FLIT, "src/shop/__init__.py": '__version__ = "1"'}, "src/shop/__init__.py"),
        (VENV, {"pyproject.toml": ATTR, "shop/about.py": "V: str = '1'  # Bumped"}, "shop/about.py"),
        ("uv sync --frozen", {"pyproject.toml": HATCH}, "uv.lock"),
        ("bundle install", {}, "Gemfile.lock"),
    ],
)
def test_it_is_kept_until_an_input_changes(tmp_path, command, files, input):
    made = plan(tmp_path, command, files)
    assert made.saved and not made.after_restoring
    assert matches_any(input, made.inputs.files) and not matches_any("src/code.js", made.inputs.files)


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("make deps", {}),
        ("uv sync --frozen", {"setup.py": "setup()"}),
        ("npm ci", {"package.json": {"scripts": {"prepare": "husky && tsc"}}}),
        ("npm ci", {"binding.gyp": ""}),
        ("npm ci", {"package.json": {"devDependencies": {"self": "file:."}}}),
        ("npm ci", {"package.json": {"dependencies": {"a": "file:" + "a" * 5000}}}),
        (
            "npm ci",
            {"package.json": {"workspaces": ["a"]}, "a/package.json": {"scripts": {"install": "make"}}},
        ),
        ("npm ci", {"package.json": {"overrides": {"b": {"a": "./a"}}}, "a/binding.gyp": ""}),
        ("pnpm install --frozen-lockfile", {"pnpm-workspace.yaml": "injectWorkspacePackages: true"}),
        ("pnpm install --frozen-lockfile", {"pnpm-workspace.yaml": "packages: [a]", "a/package.yaml": ""}),
        (VENV, {"pyproject.toml": f'{HATCH}dependencies = ["a @ {{root:uri}}/libs/a"]'}),
        (VENV, {"requirements.txt": "a[b] @ libs/a"}),
        ("composer install", {"composer.json": {"autoload": {"classmap": ["src"]}}}),
        (VENV, {"requirements.txt": "libs/money"}),
        (VENV, {"requirements.txt": "-e ./money"}),
        (VENV, {"pyproject.toml": f'{PROJECT}dependencies = ["a @ file:///a"]'}),
        (VENV, {"pyproject.toml": f'{PROJECT}[tool.uv.sources]\na = {{ path = "a" }}'}),
    ],
)
def test_one_that_may_read_the_source_always_runs(tmp_path, command, files):
    assert plan(tmp_path, command, files).rest == (command,)


@pytest.mark.parametrize(
    "field", ['readme = "docs/a.md"', 'license = { file = "docs/a.md" }', 'license-files = ["docs/*.md"]']
)
def test_a_file_that_the_metadata_names_must_still_be_there(tmp_path, field):
    assert matches_any("docs/a.md", plan(tmp_path, VENV, {"pyproject.toml": PROJECT + field}).inputs.layout)


def test_named_inputs_add_to_the_known_ones(tmp_path):
    made = plan(tmp_path, "npm ci", {"package.json": {"scripts": {"prepare": "tsc"}}}, ("src",))
    assert made.saved and all(matches_any(name, made.inputs.files) for name in ("src/a.ts", "yarn.lock"))


@pytest.mark.parametrize(
    "files",
    [
        {"setup.py": "setup()"},
        {"pyproject.toml": FLIT, "shop.py": "from about import __version__"},
        {"pyproject.toml": ATTR, "shop/about.py": "V = '1.' + build()"},
        {"pyproject.toml": f'{HATCH}dynamic = ["version"]\n[tool.hatch.version]\nsource = "vcs"'},
        {"pyproject.toml": f"{HATCH}[tool.hatch.build.targets.wheel.hooks.custom]"},
        {"pyproject.toml": f'[build-system]\nrequires = ["maturin"]\n{PROJECT}'},
        {"pyproject.toml": f'{PROJECT}[tool.setuptools]\next-modules = [{{ name = "a" }}]'},
    ],
)
def test_a_python_project_that_is_built_keeps_only_its_environment(tmp_path, files):
    made = plan(tmp_path, VENV, files)
    assert made.only == ".venv" and list(made.after_restoring.values()) == [VENV]


@pytest.mark.parametrize("need", ["1", '{ include-group = "a" }', '["a"]'])
def test_an_extra_that_is_malformed_is_left_for_setup_to_refuse(tmp_path, need):
    made = plan(tmp_path, VENV, {"pyproject.toml": f"{PROJECT}optional-dependencies = {{ a = [{need}] }}"})
    assert made.saved + made.rest == (VENV,)
