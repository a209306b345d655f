"""A real node. Its namespace `agents` enforces `restricted`, and the operator has only the manual's role."""

import json
import re
import subprocess
from pathlib import Path

from tests.support.waiting import until

from .installs import IMAGE, PAUSE_IMAGE, run
from .lab import AS_USER, LAB, PROGRAMS, SYSTEM_PATH, UNSHARE, ip, start_apart, succeeds, users_folder

FOLDER = LAB / "node"
NODE, GATEWAY, PODS = "10.201.0.2", "10.201.0.1", "10.202.0.0/24"
ADMIN = (PROGRAMS / "kubectl", f"--kubeconfig={FOLDER}/admin.json", f"--cache-dir={LAB}/kubectl-cache")
MANUAL = Path(__file__).parents[2] / "docs/hosts.md"
ROLE = re.search(r"```yaml\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
RIGHTS = """
apiVersion: v1
kind: Namespace
metadata: {name: agents, labels: {pod-security.kubernetes.io/enforce: restricted}}
---
%s---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: wavedeck, namespace: agents}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: wavedeck}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: operator}]
"""


def write_kubeconfig(who):
    cluster = {"server": f"https://{NODE}:6443", "insecure-skip-tls-verify": True}
    config = {
        "clusters": [{"name": "rig", "cluster": cluster}],
        "users": [{"name": who, "user": {"token": f"{who}-token"}}],
        "contexts": [{"name": "rig", "context": {"cluster": "rig", "user": who}}],
        "current-context": "rig",
    }
    (path := FOLDER / f"{who}.json").write_text(json.dumps(config))
    return str(path)


class KubernetesRig:
    def __init__(self):
        users_folder(FOLDER)
        (PROGRAMS / "kubectl").symlink_to(LAB / "kubernetes/bin/kubectl")
        env = {
            "PATH": f"{LAB}/kubernetes/bin:{SYSTEM_PATH}",
            "HOME": str(FOLDER),
            "KUBECONFIG": write_kubeconfig("admin"),
            "XDG_RUNTIME_DIR": "/run/user",
            "NODE": NODE,
            "PODS": PODS,
            "PAUSE_IMAGE": PAUSE_IMAGE,
        }
        script, log = Path(__file__).with_name("node.sh").read_text(), FOLDER / "log"
        boot = [*AS_USER, *UNSHARE, "--map-auto", "--map-root-user", "bash", "-c", script]
        pid = start_apart(boot, log, cwd=FOLDER, env=env).pid
        ip(f"link add node type veth peer name eth0 netns {pid}", f"addr add {GATEWAY}/24 dev node")
        self.mend()
        link = ("link set lo up", "link set eth0 up", f"addr add {NODE}/24 dev eth0")
        ip(*link, f"route add default via {GATEWAY}", inside=pid)
        until((FOLDER / "kubelet.log").exists, 300, log.read_text)
        self.kubectl("apply", "--filename=-", input=RIGHTS % ROLE)
        until(lambda: succeeds(*ADMIN, "get", "--namespace=agents", "serviceaccount/default"), 120)
        until(lambda: succeeds(*ADMIN, "wait", "--for=condition=Ready", "node/node1"), 120)
        until(lambda: not self.kubectl("get", "node/node1", "--output=jsonpath={.spec.taints}"), 120)
        self.env = {"KUBECONFIG": write_kubeconfig("user")}
        self.settings = f'[hosts.cluster]\nkubernetes = {{ image = "{IMAGE}", namespace = "agents" }}\n'
        self.advice = f"The administrator's kubectl: kubectl {ADMIN[1]}"

    def kubectl(self, *words, input=""):
        """As the administrator."""
        return run(
            *ADMIN, "--namespace=agents", *words, input=input, stdout=subprocess.PIPE, text=True
        ).stdout

    def cut(self):
        ip("link set node down")

    def mend(self):
        ip("link set node up", f"route replace {PODS} via {NODE}")

    def containers(self):
        return self.kubectl("get", "pods", "--output=jsonpath={.items[*].metadata.name}").split()

    def specs(self):
        return self.kubectl("get", "pods", "--output=json")

    def delete(self, container):
        self.kubectl("delete", "pod", container, "--now", "--ignore-not-found")
