import re

import pytest
from support import fixtures

pytestmark = pytest.mark.quick
project = fixtures.in_process_project


def statuses(result):
    return {check["name"]: check["status"] for check in result.json["checks"]}


def test_a_ready_project_passes(project):
    project.install("tmux", "tmux 3.4")
    project.install("claude")
    project.write("Makefile", "test:\n")
    project.run("init")
    project.git("commit", "--allow-empty", "-m", "Start")

    result = project.run("doctor", "--json")

    assert result.code == 0
    names = ["git", "tmux", "repository", "config", "sandbox", "agent", "tasks"]
    assert statuses(result) == dict.fromkeys(names, "ok") | {"verification": "unknown"}


def test_warnings_alone_do_not_fail(project):
    project.install("tmux", "tmux 3.4")
    project.configure({"defaultAgent": "shell", "colour": "red"})
    project.git("commit", "--allow-empty", "-m", "Start")

    result = project.run("doctor")

    assert result.code == 0
    assert "unverified" in result.out
    assert "unknown key colour" in result.err


def test_each_failure_says_what_to_do(project):
    result = project.run("doctor", "--json")

    failed = [check for check in result.json["checks"] if check["status"] == "failed"]
    assert result.code == 1
    assert [check["name"] for check in failed] == ["tmux", "repository", "agent"]
    assert all(check["next"] for check in failed)


def test_a_bad_config_and_no_git_are_findings(project):
    (project.programs / "git").unlink()
    project.configure("{")

    assert statuses(project.run("doctor", "--json")) == dict.fromkeys(["git", "tmux", "config"], "failed")


def test_version(project):
    assert re.match(r"taskplane \d+\.\d+", project.run("version").out)
    assert project.run("version", "--json").json["version"] in project.run("version").out


GREETING = """read -r _; echo '{"id": 0, "result": {"protocolVersion": 1}}'; read -r _"""


@pytest.mark.parametrize(
    ("protocol", "script", "status", "finding"),
    [
        ("codex", "#!/bin/sh\necho codex 1.2", "ok", "mine (reviewer): codex 1.2"),
        ("codex", "#!/bin/sh\necho Node is too old >&2; exit 1", "failed", "does not start: Node is too old"),
        ("acp", f"#!/bin/sh\n{GREETING}", "ok", "answers in the Agent Client Protocol"),
        ("acp", "#!/bin/sh\necho '{}'", "failed", "does not answer in the Agent Client Protocol"),
        ("text", "#!/bin/sh\nexit 1", "unknown", "it was not run"),
        ("text", "#!/no/python\n", "failed", "needs /no/python"),
    ],
)
def test_each_roles_agent_is_checked(project, protocol, script, status, finding):
    project.write(project.programs / "agent", script).chmod(0o755)
    project.prefer(
        {"agents": {"mine": {"command": ["agent"], "protocol": protocol}, "spare": {"command": ["gone"]}}}
    )
    project.configure({"defaultAgent": "shell", "taskRunner": {"reviewer": {"agent": "mine"}}})

    _, mine, spare = [
        each for each in project.run("doctor", "--json").json["checks"] if each["name"] == "agent"
    ]

    assert mine["status"] == status and finding in mine["finding"]
    assert spare["status"] == "warning"


@pytest.mark.parametrize(
    ("name", "own", "preferred"),
    [
        ("mine", {"command": ["agent"], "protocol": "acp"}, None),
        ("mine", {"command": ["agent"], "protocol": "codex"}, None),
        ("claude", {"command": ["agent"], "protocol": "claude"}, None),
        ("mine", {"protocol": "acp"}, {"command": ["agent"]}),
    ],
)
def test_nothing_that_the_projects_config_names_is_run_or_contacted(project, name, own, preferred):
    project.install("tmux", "tmux 3.4")
    project.write(project.programs / "agent", f"#!/bin/sh\n: > '{project.root}/ran'").chmod(0o755)
    project.prefer({"agents": {name: preferred}} if preferred else {})
    commands = {"merge": {"verify": ["agent"]}, "worktrees": {"setup": ["agent"]}}
    cluster = {"address": "127.0.0.1:1"}
    project.configure(
        {"agents": {name: own}, "defaultAgent": name, "orchestrator": commands, "cluster": cluster}
    )
    project.git("commit", "--allow-empty", "-m", "Start")

    result = project.run("doctor", "--json")

    assert result.code == 0 and "ran" not in project.files()
    assert [statuses(result)[each] for each in ("agent", "verification", "cluster")] == ["unknown"] * 3


def test_an_empty_command_fails(project):
    project.install("tmux", "tmux 3.4")
    project.configure({"defaultAgent": "shell", "orchestrator": {"merge": {"verify": ["true", " "]}}})
    project.git("commit", "--allow-empty", "-m", "Start")

    result = project.run("doctor", "--json")

    assert result.code == 1 and statuses(result)["verification"] == "failed"
