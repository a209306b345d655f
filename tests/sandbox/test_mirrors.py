import os
import tomllib

import pytest

from wavedeck.supervisor.system.sandbox.mirrors import (
    endpoints_in,
    home_files,
    mirror_endpoints,
    settings_mounts,
)
from wavedeck.supervisor.system.sandbox.variables import passed

# Each names the mirror, and holds credentials that its tool would use.
SETTINGS = {
    ".config/pip/pip.conf": "[global]\n# was: hush\nextra-index-url =\n  https://a:hush@mirror.test:8443/s\n",
    ".npmrc": "@co:registry=https://mirror.test:8443/\n//mirror.test/:_authToken=hush\n_auth = hush==\n",
    ".yarnrc": 'registry "https://mirror.test:8443/"\n"//mirror.test/:_authToken" "hush"\n',
    ".yarnrc.yml": 'npmRegistryServer: "https://mirror.test:8443"\nnpmAuthIdent: >\n  a:hush\n',
    ".bunfig.toml": '[install]\nregistry = { url = "https://mirror.test:8443", token = "hush" }\n',
    ".cargo/config": "[registries.a]\nindex = 'sparse+https://mirror.test:8443/'\ntoken = '''\nhush'''\n",
    ".config/uv/uv.toml": '[[index]]\nurl = "https://hush@mirror.test:8443/simple"\n',
    ".config/go/env": "GOPROXY=https://a:hush@mirror.test:8443,direct\nGOAUTH=echo hush\n",
    ".condarc": "channels:\n  - https://mirror.test:8443/t/hush/main\nproxy_servers:\n  http: http://hush\n",
    ".gemrc": "---\n:sources:\n- https://a:hush@mirror.test:8443/\n:rubygems_api_key: hush\n",
    ".bundle/config": 'BUNDLE_MIRROR__ALL: "https://mirror.test:8443"\nBUNDLE_MIRROR__TEST2: "x"\n'
    'BUNDLE_GEMS__CORP__COM: "a:hush"\n',
    ".gradle/gradle.properties": "repo=https\\://mirror.test\\:8443/\nnexusPw=hu\\\nhush\n",
    ".gradle/init.gradle": "maven { url 'https://mirror.test:8443/'\n credentials { password 'hush' } }\n",
    ".m2/settings.xml": '<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0"><!-- hush --><servers>'
    "<server><id>a</id><configuration><value>hush</value></configuration></server></servers>"
    "<mirrors><mirror><url>https://mirror.test:8443/m</url></mirror></mirrors></settings>",
}


@pytest.fixture
def env(tmp_path):
    return {"HOME": str(tmp_path), "PATH": str(tmp_path / "node/bin")}


def save(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))


@pytest.mark.parametrize("name", SETTINGS)
def test_a_mirror_is_kept_and_its_credentials_are_not_however_the_file_was_saved(name, tmp_path, env):
    save(tmp_path / name, SETTINGS[name])
    plain = home_files(env)[name]
    assert "mirror.test:8443" in plain and "hush" not in plain
    assert ("mirror.test", 8443) in mirror_endpoints(env)
    for encoding in ("utf-8-sig", "utf-16"):
        save(tmp_path / name, SETTINGS[name].replace("\n", "\r\n"), encoding)
        assert home_files(env)[name] == plain


def test_what_is_left_means_the_same(tmp_path, env):
    cargo = "[source.crates-io]\nreplace-with = 'proxy'\n[source.proxy]\nregistry = 'https://é.test/'\n"
    cargo += "[target.'cfg(unix)']\nrustflags = ['-C', 'a=\"b\"']\n[net]\nretry = 3\noffline = false\n"
    save(tmp_path / ".cargo/config.toml", cargo + "[http]\nproxy = 'p:1'\n")
    save(tmp_path / ".yarnrc.yml", 'npmRegistries:\n  "//a.test":\n    npmAuthToken: x\nnodeLinker: pnp\n')
    files = home_files(env)
    assert tomllib.loads(files[".cargo/config.toml"]) == tomllib.loads(cargo + "[http]")
    assert files[".yarnrc.yml"] == "nodeLinker: pnp\n"


def test_damaged_files_are_skipped(tmp_path, env):
    damaged = {".m2/settings.xml": "<a><password>x", ".cargo/config.toml": "token = 'x", ".gemrc": "a\0b"}
    for name, text in damaged.items():
        save(tmp_path / name, text)
    os.mkfifo(tmp_path / ".npmrc")
    (tmp_path / ".condarc").symlink_to(".condarc")
    save(tmp_path / ".tool-versions", "nodejs 22.1.0\n")
    files = home_files(env)
    assert not files.keys() & {*damaged, ".npmrc", ".condarc"}
    assert files[".tool-versions"] == "nodejs 22.1.0\n"


def test_moved_settings_go_to_their_usual_place(tmp_path, env):
    save(tmp_path / "conf/uv/uv.toml", "offline = true")
    save(tmp_path / "rc", "fund=false\nprefix=/opt/npm\ncache=/big\n")
    env |= {"XDG_CONFIG_HOME": str(tmp_path / "conf"), "npm_config_userconfig": str(tmp_path / "rc")}
    files = home_files(env)
    assert "offline" in files[".config/uv/uv.toml"] and files[".npmrc"] == "fund=false\n"
    assert not passed(env).keys() & {"XDG_CONFIG_HOME", "npm_config_userconfig"}


@pytest.mark.parametrize("login", ["_authToken=hush", "; _authToken=hush1234hush", "a=https://hush@b.test"])
def test_an_installations_settings_are_replaced_once_they_hold_credentials(login, tmp_path, env):
    save(tmp_path / "node/bin/node", "")
    (tmp_path / "node/bin/node").chmod(0o755)
    npmrc, mirror = tmp_path / "node/etc/npmrc", "registry=http://localhost:4873/\n"
    save(npmrc, mirror)
    assert npmrc not in [mount.path for mount in settings_mounts(env, tmp_path / "copies")]
    save(npmrc, mirror + login)
    (copy,) = [m.source.read_text() for m in settings_mounts(env, tmp_path / "copies") if m.path == npmrc]
    assert mirror in copy and "hush" not in copy
    assert ("localhost", 4873) in mirror_endpoints(env)
    assert mirror in home_files(env)[os.path.relpath(passed(env)["NPM_CONFIG_GLOBALCONFIG"], tmp_path)]


def test_only_a_package_managers_variable_names_a_mirror(env):
    others = dict.fromkeys(["DATABASE_URL", "WAVEDECK_INPUT_URL", "PIP_PROXY"], "http://other.test")
    found = mirror_endpoints(env | others | {"UV_DEFAULT_INDEX": "https://a:b@pypi.test/simple"})
    assert ("pypi.test", 443) in found and ("other.test", 80) not in found


def test_endpoints_in_a_value():
    text = "https://A.test/v1,http://[::1]:81|http://u:p@b.test file:///x http://c:port http://0.0.0.0/ http://${X}"
    assert endpoints_in(f"{text} (https://a.test)") == (("a.test", 443), ("::1", 81), ("b.test", 80))
