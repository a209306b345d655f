import pytest

from tests.test_settings import load
from wavedeck.supervisor.errors import Refusal


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("a = {max_agents = 1}", "hosts.a: set exactly one of ssh, prefix, container, kubernetes"),
        ('a = {ssh = "a", prefix = ["b"]}', r"exactly one of ssh, prefix\."),
        ('a.ssh = "-oProxyCommand=x"', "hosts.a.ssh: .* start with -"),
        ('a.ssh = "a -p 22"', "one word"),
        ('a.container.image = "--privileged"', "start with -"),
        ('a.prefix = "srun --overlap"', "list of words"),
        ('a = {ssh = "a", terminal_prefix = ["b"]}', "only with prefix"),
        ('a.kubernetes.namespace = "agents"', "image or a manifest"),
        ('local.ssh = "a"', "only max_agents"),
        ('"../a".ssh = "a"', "name a host"),
        ('"".ssh = "a"', "name a host"),
        ('local.max_agents = 0\na = {ssh = "a", max_agents = 0}', "0 on every host"),
    ],
)
def test_a_fault_in_a_host_names_the_file_and_the_cause(tmp_path, content, said):
    with pytest.raises(Refusal, match=rf"0\.toml: .*{said}"):
        load(tmp_path, f"[hosts]\n{content}")


def test_one_file_may_say_where_a_host_is_and_another_how_much_it_takes(tmp_path):
    hosts = load(tmp_path, "[hosts]\nlocal.max_agents = 0\na.max_agents = 9", '[hosts.a]\nssh = "me@a"').hosts
    assert (hosts["a"].ssh, hosts["a"].max_agents) == ("me@a", 9)
