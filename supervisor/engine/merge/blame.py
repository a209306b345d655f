"""Works out whose fault a failed gate is, with as few more gates as can tell.

An author is blamed for work that has failed twice, on a base that passes. Nothing known is tried again.
"""

import zlib

from .. import capacity, events
from ..context import Context
from ..jobs import CommandResult, Gate
from ..state import Candidate, Run

PASSES_KEPT = 4
BASES_KEPT = 16
LINES_COMPARED = 20
BELIEVED = 2  # Failures in a row that are put down to an author on the word of an earlier gate of the base.
GATE_NAMES = {"base": "Checks on the clean base", "rerun": "Checks, run again alone,"}


def note_good_base(cx: Context, commit: str, checks: tuple[str, ...] | None) -> None:
    if checks is not None:
        cx.shared.good_bases = dict([*cx.shared.good_bases.items()][1 - BASES_KEPT :]) | {commit: checks}


def _signature(failure: CommandResult) -> int:
    """Times, ids and the order of lines differ from one run of the same failure to the next."""
    words = " ".join(failure.tail.splitlines()[-LINES_COMPARED:]).split()
    lasting = sorted({word for word in words if not any(map(str.isdigit, word))})
    return zlib.crc32(repr((failure.command, lasting)).encode())


def try_again(run: Run, candidate: Candidate) -> None:
    """After one failure. One that has outlived a repair is no flake, but the machine may have changed."""
    assert candidate.failure
    persists = _signature(candidate.failure) == run.last_failure or run.tally.get("believed", 0) >= BELIEVED
    candidate.stage, candidate.round = "waiting", "base" if persists and run.kind != "fixer" else "alone"


def on_gated(cx: Context, run: Run, candidate: Candidate, gate: Gate, result: CommandResult) -> None:
    passed, commit, purpose = result.passed, gate.commit, gate.purpose
    text = f"{GATE_NAMES.get(purpose, 'Checks')} {'passed' if passed else 'failed'} on {commit[:7]}"
    if where := capacity.on_host(cx, gate.settings.host):
        text += f",{where}"
    seconds = round(result.seconds, 2)
    cx.emit(
        events.GateRan(
            run.id, text, result.tail, passed=passed, commit=commit, purpose=purpose, seconds=seconds
        )
    )
    if passed or candidate.round == "base":
        run.tally.pop("believed", None)
    if candidate.round == "base":
        _on_base_gated(cx, gate, result)
    elif passed:
        if candidate.failure and not candidate.inherited:
            run.flaky = True
            beside = ", perhaps because another gate ran beside it" if candidate.crowded else ""
            if candidate.failure.reused_setup:
                beside += ". It failed with a saved setup, so see that `gates.inputs` lacks nothing"
            cx.emit(events.Flaky(run.id, f"Flaky: {candidate.failure.command} failed, then passed{beside}"))
        candidate.stage, candidate.failure, run.last_failure = "passed", None, None
        run.passed = [*run.passed[1 - PASSES_KEPT :], candidate]
    elif candidate.round == "first" or _is_another_failure(candidate, result):
        candidate.stage, candidate.failure, candidate.inherited = "suspect", result, False
    else:
        candidate.failure, run.last_failure = result, _signature(result)
        if run.kind == "fixer" or cx.shared.good_bases.get(candidate.onto) == candidate.checks:
            candidate.stage = "failed"
            run.count("believed")
        else:
            candidate.stage, candidate.round = "waiting", "base"


def _is_another_failure(candidate: Candidate, result: CommandResult) -> bool:
    earlier = candidate.failure
    return bool(candidate.inherited and earlier and _signature(earlier) != _signature(result))


def _on_base_gated(cx: Context, gate: Gate, result: CommandResult) -> None:
    """One gate answers for every candidate that waits to know of that commit, on that host."""
    if result.passed:
        note_good_base(cx, gate.commit, gate.checks)
    else:
        cx.shared.good_bases.pop(gate.commit, None)
    for each in filter(None, (run.candidate for run in cx.state.runs.values())):
        is_open = each.round == "base" and each.stage in ("waiting", "gating")
        is_same = (each.onto, each.checks, each.host) == (gate.commit, gate.checks, gate.settings.host)
        if is_open and is_same and each.failure:
            if not result.passed and result.command == each.failure.command:
                each.stage, each.failure = "base-fault", result
            else:
                each.stage = "failed"
