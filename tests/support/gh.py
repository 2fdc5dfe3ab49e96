"""A stand-in for `gh`. It has no terminal, and tests/assumptions holds it to what the real one takes."""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path

COMMAND = f'"{sys.executable}" "{__file__}" "$@"'
FIELDS = {
    "issue": {"number", "title", "body", "state", "url"},
    "pr": {"state", "url", "title", "body", "baseRefName", "headRefName", "isDraft", "statusCheckRollup"},
}


def install(project):
    project.program("gh", f"exec {COMMAND}")


def requests(control):
    """Of every repository, oldest first."""
    store = control / "pull-requests"
    return json.loads(store.read_text()) if store.exists() else []


def store(control, requests):
    (control / "pull-requests").write_text(json.dumps(requests))


def file_issues(control, repo, *issues):
    """Each has a number, and whatever else it is to have."""
    plain = {"title": "Mend it", "body": "It is broken.", "state": "OPEN", "labels": []}
    store = control / "issues"
    every = json.loads(store.read_text()) if store.exists() else []
    every += (plain | {"repo": repo, "url": issue_url(repo, each["number"])} | each for each in issues)
    store.write_text(json.dumps(every))


def review(control, number, **feedback):
    """Give a pull request `threads`, `reviews`, `logs` by job number, or a `statusCheckRollup`."""
    every = requests(control)
    every[number] |= feedback
    store(control, every)


def comment(number, body, login="writer", **more):
    return {"url": f"https://example.com/c/{number}", "body": body, "author": {"login": login}, **more}


def thread(path, line, *comments, commit, **more):
    nodes = [each | {"originalCommit": {"oid": commit}} for each in comments]
    plain = {"isResolved": False, "diffSide": "RIGHT"}
    return plain | {"path": path, "originalLine": line, "comments": {"nodes": nodes}, **more}


def answer_api(call, control):
    """A login is the name of its permission. A page has two threads."""
    if login := re.fullmatch(r"repos/[^/]+/[^/]+/collaborators/([^/]+)/permission", call.endpoint):
        permissions = {"writer": "write", "admin": "admin", "reader": "read"}
        print(permissions.get(login[1]) or sys.exit("gh: Not Found (HTTP 404)"))
        return
    fields = dict(field.split("=", 1) for field in call.raw_field)
    (request,) = (each for each in requests(control) if each["url"] == fields["url"])
    start, threads = int(fields.get("after", 0)), request.get("threads", [])
    more = {"hasNextPage": start + 2 < len(threads), "endCursor": str(start + 2)}
    resource = {
        "headRefOid": subprocess.getoutput(f"git rev-parse origin/{request['headRefName']}"),
        "repository": {"nameWithOwner": "team/project"},
        "latestReviews": {"nodes": request.get("reviews", [])},
        "reviewThreads": {"pageInfo": more, "nodes": threads[start : start + 2]},
    }
    print_json({"data": {"resource": resource}})


def print_log(call, control):
    logs = {job: log for each in requests(control) for job, log in each.get("logs", {}).items()}
    for line in logs[call.job].splitlines():
        print(f"tests\tRun the tests\t2026-01-01T00:00:00.0000000Z {line}")


def issue_url(repo, number):
    return f"https://example.com/team/{re.sub('[^a-z]', '', repo)}/issues/{number}"


def grammar():
    parser = argparse.ArgumentParser(allow_abbrev=False)
    nouns = parser.add_subparsers(dest="noun", required=True)
    nouns.add_parser("auth").add_subparsers(dest="verb", required=True).add_parser("status")
    api = nouns.add_parser("api", allow_abbrev=False)
    api.add_argument("endpoint")
    api.add_argument("--hostname")
    api.add_argument("-f", "--raw-field", action="append", default=[])
    api.add_argument("-q", "--jq")
    job = (
        nouns.add_parser("run")
        .add_subparsers(dest="verb", required=True)
        .add_parser("view", allow_abbrev=False)
    )
    job.add_argument("-j", "--job")
    job.add_argument("--log-failed", action="store_true")
    job.add_argument("-R", "--repo")
    verbs = nouns.add_parser("issue").add_subparsers(dest="verb", required=True)
    view, listing = (verbs.add_parser(verb, allow_abbrev=False) for verb in ("view", "list"))
    view.add_argument("which")
    listing.add_argument("-l", "--label", action="extend", type=lambda text: text.split(","), default=[])
    listing.add_argument("-L", "--limit", type=int, default=30)
    listing.add_argument("-s", "--state", choices=["open", "closed", "all"], default="open")
    for each in (view, listing):
        each.add_argument("--json", required=True)
        each.add_argument("-R", "--repo")
    verbs = nouns.add_parser("pr").add_subparsers(dest="verb", required=True)
    create, edit, view = (verbs.add_parser(verb, allow_abbrev=False) for verb in ("create", "edit", "view"))
    for flags in ("-B --base", "-t --title", "-b --body", "-F --body-file"):
        create.add_argument(*flags.split())
        edit.add_argument(*flags.split())
    create.add_argument("-H", "--head")
    create.add_argument("-d", "--draft", action="store_true")
    edit.add_argument("which")
    view.add_argument("which")
    view.add_argument("--json", required=True)
    for each in (create, edit, view):
        each.add_argument("-R", "--repo")
    return parser


def print_json(value):
    is_coloured = os.environ.get("CLICOLOR_FORCE", "0") != "0" or os.environ.get("GH_FORCE_TTY")
    print(f"\x1b[1m{json.dumps(value)}\x1b[m" if is_coloured else json.dumps(value))


def given(call):
    if call.body_file:
        call.body = sys.stdin.read() if call.body_file == "-" else Path(call.body_file).read_text()
    fields = {"baseRefName": call.base, "title": call.title, "body": call.body}
    return {name: value for name, value in fields.items() if value is not None}


def label(request):
    return ":".join(filter(None, [request.get("owner"), request["headRefName"]]))


def is_pushed(branch):
    return subprocess.check_output(["git", "branch", "--remotes", "--list", f"*/{branch}"])


def show_issues(call, every, repo):
    def shown(issue):
        return {field: issue[field] for field in call.json.split(",")}

    own = [each for each in every if (f"/{call.repo}/" in each["url"] if call.repo else each["repo"] == repo)]
    if call.verb == "list":
        wanted = [each for each in own if {*call.label} <= {*each["labels"]}]
        wanted = [each for each in wanted if call.state in ("all", each["state"].lower())]
        return list(map(shown, sorted(wanted, key=lambda each: -each["number"])[: call.limit]))
    found = [each for each in own if str(each["number"]) == call.which]
    found += (each for each in every if each["url"] == call.which)
    return shown(found[0]) if found else sys.exit("GraphQL: Could not resolve to an issue or pull request")


def main(call, control, repo):
    if (control / "logged-out").exists():
        sys.exit("You are not logged into any GitHub hosts. To log in, run: gh auth login")
    if call.noun == "auth":
        return
    if call.noun in ("api", "run"):
        (answer_api if call.noun == "api" else print_log)(call, control)
        return
    if "json" in call and (unknown := {*call.json.split(",")} - FIELDS[call.noun]):
        sys.exit(f"Unknown JSON field: {unknown}")
    if call.noun == "issue":
        print_json(show_issues(call, json.loads((control / "issues").read_text()), repo))
        return
    if (failure := control / f"failing-{call.verb}").exists():
        sys.exit(failure.read_text() or "HTTP 502: Bad Gateway (https://api.github.com/graphql)")
    every = requests(control)
    own = [each for each in every if each["repo"] == repo and each.get("target") == call.repo]
    which = call.head if call.verb == "create" else call.which
    request = next((each for each in reversed(own) if which in (label(each), each["url"])), None)
    if call.verb == "create":
        if not call.title or (call.body is None) == (call.body_file is None):
            sys.exit("without a terminal, give a title and one body")
        if request and (request["state"], request["baseRefName"]) == ("OPEN", call.base):
            sys.exit("that pull request exists")
        owner, _, branch = call.head.rpartition(":")
        if not is_pushed(branch) or not (call.base == "main" or is_pushed(call.base)):
            sys.exit("the head or the base is not pushed")
        url = f"https://example.com/{repo}/pull/{len(own) + 1}"
        request = {"repo": repo, "headRefName": branch, "isDraft": call.draft, "state": "OPEN", "url": url}
        request |= {"target": call.repo, "owner": owner} if call.repo else {}
        every.append(request)
    elif not request:
        sys.exit("no pull request for that branch")
    if call.verb == "view":
        print_json({field: ({"statusCheckRollup": []} | request)[field] for field in call.json.split(",")})
    else:
        request.update(given(call))
        store(control, every)
        print(request["url"])


if __name__ == "__main__":
    main(grammar().parse_args(), Path(os.environ["CONTROL"]), Path.cwd().name)
