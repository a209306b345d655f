"""`wavedeck detect`, for those who write agent profiles."""

import sys
from typing import TextIO

import click

from ..arguments import json_option
from ..invocation import Invocation, pass_invocation

MAX_CAPTURE = 1 << 20


@click.command()
@click.argument("file", type=click.File(encoding="utf-8-sig", errors="replace"), required=False)
@click.option("--agent", metavar="NAME", default="generic", help="The profile to read the capture with.")
@click.option("--jsonl", is_flag=True, help='Classify each {"agent", "screen"} line of FILE or stdin.')
@json_option
@pass_invocation
def detect(invocation: Invocation, file: TextIO | None, agent: str, jsonl: bool, as_json: bool) -> None:
    """Classify a captured screen, and name the rule that decided."""
    from ..detect_output import classify_lines, classify_one

    if jsonl:
        sys.exit(classify_lines(invocation, file or sys.stdin, agent))
    if file is None:
        raise click.UsageError("Give a capture's file, or - for stdin.")
    classify_one(invocation, file.read(MAX_CAPTURE), agent, as_json)
