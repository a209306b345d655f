"""Runs the benchmarks, and prints a line for each figure."""

import argparse
import os
import platform
import time
from importlib import import_module

PARTS = (
    "scheduling",
    "engine",
    "commands",
    "verbs",
    "gates",
    "real_projects",
    "long_epic",
    "waiting_agents",
    "watching",
    "console",
    "confinement",
    "hosts",
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--only", choices=PARTS, action="append")
parser.add_argument("--quick", action="store_true", help="fewer sizes and repeats")
options = parser.parse_args()

print(f"{os.cpu_count()} cores, {platform.platform()}, Python {platform.python_version()}")
for part in options.only or PARTS:
    print(f"\n{part} (load {os.getloadavg()[0]:.1f} before it)", flush=True)
    began = time.monotonic()
    for row in import_module(f"tests.bench.{part}").measure(options.quick):
        figures = ", ".join(
            f"{name}: {value}" for name, value in row.items() if name != "work" and value is not None
        )
        print(f"  {row['work']:<64} {figures}", flush=True)
    print(f"  took {time.monotonic() - began:.0f} s", flush=True)
