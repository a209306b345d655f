"""Lands an epic under each seed's faults, and checks that nothing was lost."""

import argparse
import os
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.support.faults import why_no_small_disk

from .injector import CRASHES, OTHERS
from .trial import run_trial


def report_trial(seed):
    began = time.monotonic()
    counts, calls, failure = run_trial(seed)
    struck = [name.removeprefix("struck: ") for name in counts if name.startswith("struck: ")]
    lines = [
        f"seed {seed}{' FAILED' if failure else ''} ({time.monotonic() - began:.0f} s): {', '.join(struck)}"
    ]
    lines += [f"  needed a person: {reason}" for reason in dict.fromkeys(calls)]
    print("\n".join([*lines, failure]).rstrip(), flush=True)
    return Counter(counts) + Counter(failed=bool(failure), attended=bool(calls))


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("runs", type=int, nargs="?", default=200)
    parser.add_argument("first_seed", type=int, nargs="?", default=0)
    runs, first = vars(parser.parse_args()).values()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        total = sum(pool.map(report_trial, range(first, first + runs)), Counter())
    print(f"\n{'fault':<22}drawn  struck")
    for name in (*CRASHES, *OTHERS):
        print(f"{name:<22}{total[f'drawn: {name}']:>5}{total[f'struck: {name}']:>8}")
    if reason := why_no_small_disk():
        print(f"No disk was filled, since this system allows no private tmpfs: {reason}")
    print()
    for name in sorted(total.keys() - {"failed", "attended"}):
        if not name.startswith(("drawn: ", "struck: ")):
            print(f"{name}: {total[name]}")
    print(f"{runs - total['failed']} of {runs} runs lost nothing. {total['attended']} needed a person.")
    return bool(total["failed"])


if __name__ == "__main__":
    sys.exit(main())
