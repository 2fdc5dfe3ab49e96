"""A stand-in for `gh pr`. It takes only flags in the manual of gh 2.23, and has no terminal."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

CONTROL = Path(os.environ["CONTROL"])
STORE = CONTROL / "pull-request"

parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("noun", choices=["pr"])
verbs = parser.add_subparsers(dest="verb", required=True)
create = verbs.add_parser("create", allow_abbrev=False)
for flags in ("-B --base", "-H --head", "-t --title", "-b --body", "-F --body-file"):
    create.add_argument(*flags.split())
create.add_argument("-d", "--draft", action="store_true")
view = verbs.add_parser("view", allow_abbrev=False)
view.add_argument("branch")
view.add_argument("--json", required=True)
call = parser.parse_args()

if (CONTROL / "logged-out").exists():
    sys.exit("Not logged in. Run: gh auth login")
if call.verb == "view":
    if not STORE.exists() or (request := json.loads(STORE.read_text()))["head"] != call.branch:
        sys.exit("no pull request for that branch")
    print(json.dumps({field: request[field] for field in call.json.split(",")}))
    sys.exit()
if not call.title or (call.body is None) == (call.body_file is None):
    sys.exit("without a terminal, give a title and one body")
if STORE.exists():
    sys.exit("that pull request exists")
if not subprocess.check_output(["git", "branch", "--remotes", "--list", f"*/{call.head}"]):
    sys.exit("the head branch is not pushed")
body = call.body or (sys.stdin.read() if call.body_file == "-" else Path(call.body_file).read_text())
request = {**vars(call), "body": body, "state": "OPEN", "url": "https://example.com/pull/1"}
STORE.write_text(json.dumps(request))
print(request["url"])
