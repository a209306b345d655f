import pytest

from wavedeck.supervisor.system.git.command import QUIET_ENV
from wavedeck.supervisor.system.sandbox.variables import passed, proxies

TOKEN = "x7Kq2Lm9Zr4Tw8Bn3Vc6"
BASE = {"HOME": "/home/ann", "PATH": "/usr/bin:/bin"}


def test_what_tools_and_git_need_passes_unchanged():
    env = {
        **QUIET_ENV,
        "GIT_AUTHOR_NAME": "Ann O'Neil",
        "GIT_INDEX_FILE": "/work/index",
        "LC_ALL": "C",
        "PWD": "/work",
        "PYENV_ROOT": "/home/ann/.pyenv",
        "RUSTUP_TOOLCHAIN": "nightly-2026-01-01-x86_64-unknown-linux-gnu",
        "GOPROXY": "https://go.example.com,direct",
        "GOPRIVATE": "git.example.com/*",
        "npm_config_registry": "https://npm.example.com/",
        "PIP_NO_CACHE_DIR": "1",
        "NODE_EXTRA_CA_CERTS": "/home/ann/ca.pem",
        "WAVEDECK_OWNER": "0123a4b5c6d7e8f90123a4b5c6d7e8f9",
        "WAVEDECK_INPUT_PAGE": "see https://example.com/t/topic/?page=2",
    }
    assert passed(BASE | env).items() >= env.items()


@pytest.mark.parametrize(
    "setting",
    [
        *("GH_TOKEN=x", "DATABASE_URL=postgres://db/app", "UV_PUBLISH_TOKEN=short", "npm_config__auth=YTpi"),
        *("CARGO_REGISTRIES_CORP_TOKEN=x", "POETRY_HTTP_BASIC_CORP_USERNAME=x", "YARN_NPM_AUTH_IDENT=a:b"),
        *("BUNDLE_GEMS__EXAMPLE__COM=ann:pw", "WAVEDECK_API_TOKEN=hunter2", "MAVEN_OPTS=-Drepo.password=pw"),
        *(f"PIP_INDEX_URL=https://example.com/{TOKEN}/simple", "PIP_INDEX_URL=https://a:b/c@example.com/"),
        *("SSH_AUTH_SOCK=/run/s", "DISPLAY=:0", "DOCKER_HOST=unix:///s", "XDG_RUNTIME_DIR=/run/user/1"),
        *("https_proxy=http://p:1", "npm_config_proxy=http://p:1", "npm_config_noproxy=example.com"),
        *("TMPDIR=/big", "UV_CACHE_DIR=/big", "CARGO_HOME=/opt/cargo", "GOPATH=/go", "XDG_DATA_HOME=/data"),
    ],
)
def test_secrets_sockets_proxies_and_missing_folders_stay_out_unless_named(setting):
    name, _, value = setting.partition("=")
    assert name not in passed(BASE | {name: value})
    assert passed(BASE | {name: value}, [f"{name[:-1]}*"])[name] == value


def test_a_secret_is_taken_out_of_a_harmless_variable():
    env = {
        "PIP_EXTRA_INDEX_URL": "https://ann:p@ss@a.example/simple https://token@b.example/simple?sig=1",
        "JAVA_TOOL_OPTIONS": "-Dhttps.proxyHost=p -Xmx1g",
        "GH_TOKEN": TOKEN,
        "GOFLAGS": f"-tags={TOKEN}",
    }
    inside = passed(BASE | env)
    assert inside["PIP_EXTRA_INDEX_URL"] == "https://a.example/simple https://b.example/simple"
    assert inside["JAVA_TOOL_OPTIONS"] == "-Xmx1g"
    assert TOKEN not in str(inside)


def test_gits_numbered_settings_are_numbered_again_without_the_secret_ones():
    env = {
        "GIT_CONFIG_COUNT": "2",
        "GIT_CONFIG_KEY_0": "http.https://example.com/.extraheader",
        "GIT_CONFIG_VALUE_0": "X-Key: abc",
        "GIT_CONFIG_KEY_1": "includeIf.gitdir:/auth/.git/worktrees/T-1.path",
        "GIT_CONFIG_VALUE_1": "/auth/.git/worktrees/T-1/wavedeck.config",
    }
    assert {name: value for name, value in passed(BASE | env).items() if name in env} == {
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": env["GIT_CONFIG_KEY_1"],
        "GIT_CONFIG_VALUE_0": env["GIT_CONFIG_VALUE_1"],
    }


def test_global_installs_go_to_the_private_home_and_are_found_there():
    inside = passed(BASE | {"GOBIN": "/opt/go/bin"})
    assert inside["GOBIN"].startswith("/home/ann/")
    assert inside["PATH"] == f"{inside['GOBIN']}:/usr/bin:/bin"
    assert passed(inside) == inside | {"GEM_PATH": f"{inside['GEM_HOME']}:"}


def test_proxies_keep_their_logins():
    env = {"HTTPS_PROXY": "http://a:b@p:1", "no_proxy": ".corp"}
    assert proxies(env | {"GOPROXY": "direct", "http_proxy": ""}) == env
