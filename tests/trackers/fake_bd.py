"""A stand-in for `bd`, with the options that its help lists. Its database is `.beads/db.json`."""

import argparse
import json
import sys
from pathlib import Path

parser = argparse.ArgumentParser()
commands = parser.add_subparsers(dest="command", required=True)
commands.add_parser("export")
comments = commands.add_parser("comments")
comments.add_argument("--json", action="store_true")
comments.add_argument("id")
for name, option in (("close", "--reason"), ("update", "--status")):
    command = commands.add_parser(name)
    command.add_argument(option, required=True)
    command.add_argument("id")
commands.choices["close"].add_argument("--force", action="store_true")
create = commands.add_parser("create")
create.add_argument("--silent", action="store_true")
for option in ("--title", "--body-file", "--type", "--parent", "--deps"):
    create.add_argument(option, default="")
given = parser.parse_args()

database = Path(".beads/db.json")
if not database.exists():
    sys.exit("Error: no beads database found")
rows = {row["id"]: row for row in json.loads(database.read_text())}
if given.command == "export":
    for row in rows.values():
        row["comment_count"] = len(row.pop("comments", ()))
    print("\n".join(map(json.dumps, [*rows.values(), {"_type": "memory", "key": "k"}])))
    sys.exit()
if given.command == "comments":
    print(json.dumps(rows[given.id]["comments"]))
    sys.exit()
if given.command == "create":
    made = f"bd-{len(rows) + 1}"
    links = [(given.parent, "parent-child"), *((other, "blocks") for other in given.deps.split(","))]
    rows[made] = {"id": made, "title": given.title, "status": "open", "issue_type": given.type}
    rows[made]["description"] = Path(given.body_file).read_text()
    rows[made]["dependencies"] = [{"depends_on_id": other, "type": kind} for other, kind in links if other]
    print(made)
elif rows[given.id]["status"] == "pinned":
    print("cannot change a pinned issue", file=sys.stderr)
elif given.command == "close" and len(given.reason) < 20:
    sys.exit("close reason is terse")
elif given.command == "close":
    blockers = (
        link["depends_on_id"] for link in rows[given.id]["dependencies"] or () if link["type"] == "blocks"
    )
    if not given.force and any(rows[other]["status"] != "closed" for other in blockers):
        sys.exit("cannot close: blocked by open issues")
    rows[given.id] |= {"status": "closed", "close_reason": given.reason}
else:
    rows[given.id]["status"] = given.status
draft = database.with_suffix(".new")
draft.write_text(json.dumps(list(rows.values())))
draft.replace(database)
