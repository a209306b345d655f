"""The two parts of the protocol's SDK that the client uses."""

import sys
from importlib.util import find_spec, module_from_spec

# The package's own `__init__` builds a model of every message, which is most of a client's start and memory.
if "acp" not in sys.modules and (package := find_spec("acp")):
    sys.modules["acp"] = module_from_spec(package)

from acp.connection import Connection
from acp.exceptions import RequestError

__all__ = ["Connection", "RequestError"]
