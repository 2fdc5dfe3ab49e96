"""Finding a workspace from its repositories, cloning them, and checking them."""

import shutil

import pytest
from support import fixtures

from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError

pytestmark = pytest.mark.quick
project = fixtures.in_process_project
folder = fixtures.in_process_folder
workspace = fixtures.in_process_workspace


def root_from(folder):
    return Workspace.find(folder).root


def checks(workspace, name):
    return [each for each in workspace.run("doctor", "--json").json["checks"] if each["name"] == name]


def test_it_is_found_from_any_folder_in_it(workspace):
    workspace.write("api/.pi/taskplane-config.json", {})  # From its time as a project of its own.
    workspace.write("plans/.taskplane/taskplane-config.json", {})
    folders = [".", ".pi", "notes", "api", "api/src/deep", "plans/.taskplane", "plans/tasks"]
    for name in folders:
        (workspace.root / name).mkdir(parents=True, exist_ok=True)

    assert {root_from(workspace.root / name) for name in folders} == {workspace.root}


def test_a_repository_that_is_not_listed_stays_its_own_project(workspace):
    other = workspace.repository("other")
    nested = workspace.repository("api/vendor/lib")

    assert (root_from(other), root_from(nested)) == (other, nested)


@pytest.mark.parametrize("lane", ["api/.worktrees/lane-1", ".worktrees/api/lane-1", "../.worktrees/lane-1"])
def test_it_is_found_from_a_lane(workspace, lane):
    workspace.git("-C", "api", "worktree", "add", workspace.root / lane)

    assert root_from(workspace.root / lane) == workspace.root


def test_a_member_elsewhere_finds_it_once_prepared_and_while_listed(workspace):
    far = workspace.repository("../far")
    workspace.define("path: web", "path: ../far")
    assert root_from(far) == far

    Workspace(workspace.root).prepare(print)
    assert root_from(far) == workspace.root

    workspace.define()
    assert root_from(far) == far


def test_the_variable_names_it_only_for_members_and_plain_folders(workspace, monkeypatch):
    far, other = workspace.repository("../far"), workspace.repository("../other")
    workspace.define("path: web", "path: ../far")
    monkeypatch.setenv("TASKPLANE_WORKSPACE_ROOT", str(workspace.root))

    assert root_from(far) == root_from(workspace.programs) == workspace.root
    assert root_from(other) == other


def test_a_typo_stops_the_members_but_not_their_neighbours(workspace):
    workspace.repository("other")
    workspace.define("default_repo: api", "default_repo: [")

    assert "not valid YAML" in workspace.run("config", "-C", str(workspace.root / "api")).err
    assert workspace.run("config", "-C", str(workspace.root / "other")).code == 0


@pytest.fixture
def remote(workspace):
    """The only copy of `web` is now elsewhere."""
    return (workspace.root / "web").rename(workspace.root.with_name("remote"))


@pytest.mark.parametrize(
    ("keys", "place"), [("url: {}", "web"), ("path: {}", "web"), ("url: {}\n    path: ui/app", "ui/app")]
)
def test_a_url_is_cloned_once(workspace, remote, keys, place):
    workspace.git("-C", remote, "branch", "next")
    workspace.define("path: web", keys.format(remote.as_uri()) + "\n    default_branch: next")
    said = []

    Workspace(workspace.root).prepare(said.append)
    Workspace(workspace.root).prepare(said.append)

    assert said == [f"Cloning web from {remote.as_uri()} into {workspace.root / place}"]
    assert checks(workspace, "repository")[2]["finding"] == f"web: {workspace.root / place}, on next"


def test_reading_clones_only_the_tasks_and_doctor_nothing(workspace, remote):
    plans = (workspace.root / "plans").rename(remote.with_name("remote-plans"))
    file = workspace.define("path: web", f"url: {remote.as_uri()}")
    file.write_text(file.read_text().replace("path: plans", f"url: {plans.as_uri()}"))

    assert "web: will be cloned from" in workspace.run("doctor").out
    assert not (workspace.root / "plans").exists()

    result = workspace.run("tasks", "--json")
    assert "Cloning plans" in result.err and result.json["tasks"] == []
    assert not (workspace.root / "web").exists()


def test_a_failed_clone_leaves_nothing_and_shows_no_password(workspace, remote):
    workspace.define("path: web", f"url: file://me:hunter2@{remote}-absent")
    said = []

    with pytest.raises(UserError) as raised:
        Workspace(workspace.root).prepare(said.append)

    assert "repository web (.pi/taskplane-workspace.yaml:6): cannot clone" in str(raised.value)
    assert sorted(path.name for path in workspace.root.iterdir()) == [".pi", "api", "plans"]
    others = [workspace.run(*command) for command in (["doctor"], ["config"], ["init", "--json"])]
    assert "hunter2" not in f"{said} {raised.value} {raised.value.hint} {others}"
    assert b"hunter2" not in workspace.files()["plans/.taskplane/workspace.json"]


def test_doctor_checks_each_repository(workspace):
    workspace.run("init")
    workspace.run("config", "repos.web.verify", "true")

    assert workspace.run("doctor").code == 0
    assert [each["status"] for each in checks(workspace, "repository")] == ["ok"] * 3
    assert [each["status"] for each in checks(workspace, "verification")] == ["warning", "warning", "unknown"]


@pytest.mark.parametrize(
    ("keys", "git", "status", "finding"),
    [
        ("path: absent", "", "failed", "there is no folder"),
        ("path: .pi", "", "failed", "git cannot use"),
        ("path: plans/notes", "", "failed", "is not the top of a repository"),
        ("path: new", "init new", "failed", "has no commit yet"),
        ("path: twin", "-C api worktree add ../twin", "failed", "it and api are worktrees of one repository"),
        ("path: web\n    default_branch: trunk", "", "warning", "it has no branch trunk"),
        ("path: web\n    default_branch: trunk", "-C web switch -d", "failed", "it has no branch trunk"),
    ],
)
def test_doctor_names_the_repository_at_fault(workspace, keys, git, status, finding):
    workspace.write("plans/notes/a", "")
    workspace.define("path: web", keys)
    if git:
        workspace.git(*git.split())

    plans, _, web = checks(workspace, "repository")

    assert (plans["status"], web["status"]) == ("ok", status)
    assert finding in web["finding"] and "web" in web["finding"] and web["next"]


def test_a_missing_packet_repository_is_named(workspace):
    shutil.rmtree(workspace.root / "plans")

    assert "repository plans (.pi/taskplane-workspace.yaml:2): there is no folder" in workspace.error()


@pytest.mark.parametrize("pointer", ["taskplane-pointer.json", ".pi/taskplane-pointer.json"])
@pytest.mark.parametrize("path", [".pi", ".taskplane"])
def test_the_workspace_file_may_lie_with_the_config(workspace, pointer, path):
    workspace.write(pointer, {"config_repo": "plans", "config_path": path})
    workspace.write(
        f"plans/{path}/taskplane-config.json", {"orchestrator": {"orchestrator": {"maxLanes": 7}}}
    )
    workspace.define().rename(workspace.root / "plans" / path / "taskplane-workspace.yaml")

    assert {Workspace.find(workspace.root / start).root for start in (".", "api", "plans/tasks")} == {
        workspace.root
    }
    assert list(workspace.definition.members) == ["plans", "api", "web"]
    assert workspace.load().config.orchestrator.orchestrator.max_lanes == 7
    assert workspace.warnings() == []


def test_doctor_reports_a_faulty_file_and_a_missing_pointer(workspace):
    assert checks(workspace, "pointer")[0]["status"] == "warning"

    workspace.define("default_repo: api", "default_repo: apo")

    assert "yaml:10: routing.default_repo is apo" in checks(workspace, "workspace")[0]["finding"]


def test_doctor_suggests_init_in_a_folder_of_repositories(folder):
    folder.repository("api")

    assert checks(folder, "workspace")[0]["next"] == "run `taskplane init`"
