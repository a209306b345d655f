"""The manifest of a pod: the built-in one or the user's, with what wavedeck puts in."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import yaml

from ...settings import KubernetesSettings
from .container_commands import OWNER_LABEL, first_process
from .transport import Unreachable

BUILT_IN = Path(__file__).with_name("pod.yaml")
MAIN_CONTAINER = "kubectl.kubernetes.io/default-container"  # `exec` goes there, whatever sidecars are added.
SPEC_DIGEST = "wavedeck/spec"


def pod_manifest(
    settings: KubernetesSettings, root: Path, name: str, label: str, python: str
) -> dict[str, Any]:
    path = root / os.path.expanduser(settings.manifest) if settings.manifest else BUILT_IN
    try:
        pod = json.loads(json.dumps(yaml.safe_load(path.read_bytes()), default=str))
        if pod["kind"] != "Pod":
            raise Unreachable(f"{path} must hold a Pod, not a {pod['kind']}.")
        spec, metadata = pod["spec"], pod.setdefault("metadata", {})
        main = spec["containers"][0]
        if metadata.get("namespace", settings.namespace) != settings.namespace:
            raise Unreachable(f"{path} names a namespace. Set `namespace` beside `manifest` instead.")
        main["image"] = settings.image or main.get("image")
        if not main["image"]:
            raise Unreachable(f"{path} names no image. Add one, or set `image` beside `manifest`.")
        if "command" not in main:
            main.update(command=first_process(python), args=[])
        spec.setdefault("restartPolicy", "Never")
        spec.setdefault("automountServiceAccountToken", False)
        metadata["name"] = name
        metadata.setdefault("labels", {})[OWNER_LABEL] = label
        digest = hashlib.sha256(json.dumps(spec).encode()).hexdigest()[:16]
        metadata.setdefault("annotations", {}).update({MAIN_CONTAINER: main["name"], SPEC_DIGEST: digest})
    except OSError as error:
        raise Unreachable(f"{path} cannot be read: {error.strerror}.") from None
    except yaml.YAMLError as error:
        raise Unreachable(f"{path} is not one YAML document: {' '.join(str(error).split())}") from None
    except (AttributeError, LookupError, TypeError, ValueError):
        raise Unreachable(f"{path} must hold a Pod, with a named container under spec.containers.") from None
    return dict(pod)
