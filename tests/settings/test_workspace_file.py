"""The rules of the workspace's file and of its pointer."""

import pytest
from support import fixtures

from taskplane.settings.files.role_files import read_guidance
from taskplane.settings.workspace.layout import Workspace

pytestmark = pytest.mark.quick
project = fixtures.in_process_project
folder = fixtures.in_process_folder

FILE = ".pi/taskplane-workspace.yaml"
SHARED = "plans/.taskplane/taskplane-config.json"
LAST = "  task_packet_repo: plans\n"
WEB = "    path: web\n"


@pytest.fixture
def workspace(folder):
    """Reading the settings asks nothing of git."""
    folder.write("plans/tasks/CONTEXT.md", "")
    folder.define()
    return folder


def lanes(count):
    return {"orchestrator": {"orchestrator": {"maxLanes": count}}}


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        (WEB, "", 6, "repos.web.path is missing"),
        (WEB, "    pth: web\n", 7, "the nearest known key is workspace.repos.web.path"),
        (WEB, "    path: 7\n", 7, "repos.web.path must be a string"),
        (WEB, "    path: ./api/\n", 6, "repos.web has the same folder as api"),
        (WEB, "    path: file:///a\n    url: file:///b\n", 7, "must be a folder, since `url` is set too"),
        (WEB, WEB + "    default_branch: [a]\n", 8, "repos.web.default_branch must be a string"),
        (WEB, WEB + "    verify: 3\n", 8, "workspace.repos.web.verify must be a list of strings"),
        (WEB, WEB + "    needs: [apo]\n", 8, "did you mean api?"),
        (WEB, WEB + "    path: other\n", 8, "the key path is already on line 7"),
        (WEB, "\tpath: web\n", 7, "not valid YAML"),
        ("  web:\n" + WEB, "  web: web\n", 6, "repos.web must be a section"),
        ("  web:", "  my_web:", 6, "is not a valid ID: use letters, digits and hyphens, as in my-web"),
        ("  web:", "  api:", 6, "the key api is already on line 4"),
        ("  web:", "  API:", 6, "is already on line 4"),
        ("repos:", "repos: {}\nold:", 1, "repos must list at least one repository"),
        ("repos:", "repos: [api]\nold:", 1, "repos must be a section"),
        ("  tasks_root: plans/tasks\n", "", 8, "routing.tasks_root is missing"),
        ("plans/tasks", "api/tasks", 9, "must lie in plans, the task_packet_repo; api/tasks is in api"),
        ("plans/tasks", "tasks", 9, "tasks is in no repository"),
        ("plans/tasks", "plans/absent", 9, "there is no such folder"),
        ("path: plans", "path: ../plans", 2, "must be inside the workspace's folder"),
        ("  default_repo: api\n", "", 8, "routing.default_repo is missing"),
        ("default_repo: api", "default_repo: apo", 10, "apo, which is not a repository of the workspace"),
        (LAST, "  task_packet_repo: docs\n", 11, "docs, which is not a repository of the workspace"),
        (LAST, LAST + "  strict: null\n", 12, "routing.strict must be true or false"),
        (LAST, LAST + "  strict:\n", 12, "routing.strict must be true or false"),
        (LAST, LAST + "  strict: 'true'\n", 12, "routing.strict must be true or false"),
    ],
)
def test_a_fault_is_named_with_its_line(workspace, old, new, line, message):
    workspace.define(old, new)

    faults = workspace.error().splitlines()

    assert any(fault.startswith(f"{FILE}:{line}: ") and message in fault for fault in faults), faults


def test_an_empty_file_says_all_that_it_lacks(workspace):
    workspace.write(FILE, "")

    assert all(key in workspace.error() for key in ("repos", "routing.tasks_root", "routing.default_repo"))


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "---\n" + text.replace("\n", "  # why\n").rstrip(),
        lambda text: text.replace("plans/tasks", "plans\\tasks\\"),
        lambda text: text.replace("default_repo: api", "defaultRepo: API").replace("  web:", "  Web:"),
    ],
    ids=["BOM", "CRLF", "comments", "backslashes", "case"],
)
def test_the_way_it_was_saved_makes_no_difference(workspace, save):
    def meaning():
        found = workspace.definition
        return {id: each.root for id, each in found.members.items()}, found.tasks_root, found.default_repo

    plain = meaning()
    workspace.write(FILE, save((workspace.root / FILE).read_text()))

    assert meaning() == plain


@pytest.mark.parametrize("path", ["../own-home/web", "~/web", "{home}/web"])
def test_a_repository_may_be_anywhere(workspace, path):
    home = workspace.root.with_name("own-home")
    workspace.define("path: web", f"path: {path.format(home=home)}")

    assert workspace.definition.members["web"].root == home / "web"


@pytest.mark.parametrize(("line", "strict"), [("", False), ("  strict: true\n", True)])
def test_routing_is_strict_only_on_request(workspace, line, strict):
    workspace.define(LAST, LAST + line)

    assert workspace.definition.strict is strict


def test_without_a_packet_repository_the_default_one_is_taken_with_a_warning(workspace):
    workspace.define("api\n" + LAST, "plans\n")

    assert workspace.definition.tasks_repo == "plans"
    assert f"{FILE}: routing.task_packet_repo is not set" in workspace.warnings()[0]


def test_the_tasks_root_is_the_area_until_one_is_set(workspace):
    assert workspace.load().config.task_runner.task_areas["general"].path == "plans/tasks"


@pytest.mark.parametrize(
    ("area", "message"),
    [
        (
            {"path": "plans/other"},
            "json:5: taskRunner.taskAreas.a.path must be inside the workspace's tasks_root",
        ),
        ({"path": "plans/tasks", "repoId": "wbe"}, "json:6: taskRunner.taskAreas.a.repoId names wbe, which"),
    ],
)
def test_an_area_must_fit_the_workspace(workspace, area, message):
    workspace.configure({"taskRunner": {"taskAreas": {"a": area}}})

    assert message in workspace.error()


def test_an_areas_repository_is_that_of_its_tasks(workspace):
    workspace.configure({"taskRunner": {"taskAreas": {"ui": {"path": "plans/tasks/ui", "repoId": "Web"}}}})
    workspace.write("plans/tasks/ui/TP-001-a/PROMPT.md", "# Task: TP-001 - A\n")

    assert workspace.run("tasks", "--json").json["tasks"][0]["repoId"] == "web"


def test_a_repositorys_settings_come_from_the_config_then_the_file_then_those_for_all(workspace):
    workspace.define(WEB, WEB + "    verify: [file]\n    before_task: [file]\n    teardown: []\n")
    for_all = {"merge": {"verify": ["all"]}, "worktrees": {"setup": ["all"], "teardown": ["all"]}}
    workspace.configure({"orchestrator": for_all, "workspace": {"repos": {"WEB": {"verify": ["config"]}}}})

    config = workspace.load().config

    web = config.worktrees_in("web")
    assert (config.checks_in("web"), config.checks_in("api")) == (("config",), ("all",))
    assert (web.before_task, web.setup, web.teardown) == (("file",), ("all",), ())
    assert workspace.warnings() == []


def test_the_config_cannot_set_an_unknown_repository(workspace):
    workspace.configure({"workspace": {"repos": {"wbe": {"verify": []}}}})

    assert "json:5: workspace.repos.wbe.verify names wbe, which is not a repository" in workspace.error()


def test_the_config_alone_makes_no_workspace(project):
    section = {"repos": {"api": {"path": "api", "verify": ["a"]}}, "routing": {"defaultRepo": "api"}}
    project.configure({"workspace": section})

    inert, unused = project.warnings()

    assert Workspace(project.root).definition is None
    assert "read only from taskplane-workspace.yaml" in inert
    assert "workspace.repos.api.verify has no effect" in unused


@pytest.mark.parametrize("path", [".taskplane", "./.taskplane/", ".", ".pi"])
def test_the_pointer_leads_to_the_config_and_the_agent_files(workspace, path):
    workspace.point("Plans", path)
    workspace.write(f"plans/{path}/taskplane-config.json", lanes(7))
    workspace.write(f"plans/{path}/agents/task-worker.md", "Be brief.")
    found = Workspace(workspace.root)

    assert workspace.load().config.orchestrator.orchestrator.max_lanes == 7
    assert workspace.warnings() == []
    assert read_guidance(found.config_root, "task-worker.md").text == "Be brief."
    assert found.state_file.parent == found.runtime.parent == workspace.root / ".pi"


@pytest.mark.parametrize(
    ("pointer", "warning"),
    [
        (None, "there is no .pi/taskplane-pointer.json"),
        ("{", "taskplane-pointer.json:1: not valid JSON"),
        ({"config_repo": "plans"}, "config_path must be set"),
        ({"config_repo": "plan", "config_path": ".taskplane"}, "did you mean plans?"),
        ({"config_repo": "plans", "config_path": "absent"}, "which is not a folder"),
        (
            {"config_repo": "api", "config_path": "../plans/.taskplane"},
            "must be relative and stay inside api",
        ),
        ({"config_repo": "api", "config_path": "/plans"}, "must be relative and stay inside api"),
        ({"config_repo": "api", "config_path": "link"}, "must stay inside api, but leads to"),
    ],
)
def test_a_faulty_pointer_warns_and_falls_back(workspace, pointer, warning):
    shared = workspace.write(SHARED, lanes(7)).parent
    (workspace.root / "api").mkdir()
    (workspace.root / "api/link").symlink_to(shared)
    if pointer:
        workspace.write(".pi/taskplane-pointer.json", pointer)

    (found,) = workspace.warnings()

    assert warning in found and found.endswith(f"the config is read from {workspace.root}/.pi")
    assert workspace.load().config.orchestrator.orchestrator.max_lanes == 3


def test_the_workspaces_own_config_wins_over_the_pointer(workspace):
    workspace.point()
    workspace.write(SHARED, lanes(7))
    workspace.configure(lanes(5))

    assert workspace.load().config.orchestrator.orchestrator.max_lanes == 5
    assert "the config in plans/.taskplane is not read" in workspace.warnings()[0]


def test_a_project_of_one_repository_ignores_the_pointer(project):
    project.write(".pi/taskplane-pointer.json", {"config_repo": "plans", "config_path": ".taskplane"})
    project.write(SHARED, lanes(7))

    assert project.load().config.orchestrator.orchestrator.max_lanes == 3
    assert project.warnings() == []


def test_config_sets_a_repositorys_key_in_the_shared_file(workspace):
    workspace.define(WEB, WEB + "    setup: [npm ci]\n")
    workspace.point()
    workspace.write(SHARED, {})

    assert workspace.run("config", "repos.Web.verify", "npm test", "--json").json["file"] == SHARED

    shown = workspace.run("config", "repos.web", "--json").json["settings"]
    assert [tuple(each.values()) for each in shown[:2]] == [
        ("workspace.repos.web.verify", ["npm test"], f"{SHARED}:6"),
        ("workspace.repos.web.setup", ["npm ci"], f"{FILE}:8"),
    ]


def test_beside_a_yaml_config_the_key_goes_in_the_workspaces_file(workspace):
    workspace.write(".pi/task-runner.yaml", "never_load: [a]\n")

    workspace.run("config", "repos.web.beforeTask", "make")

    assert WEB + "    before_task:\n      - make\n" in workspace.files()[FILE].decode()


def test_setting_an_area_keeps_the_tasks_root_as_one(workspace):
    workspace.run("config", "taskAreas.general.repoId", "web")

    area = workspace.load().config.task_runner.task_areas["general"]
    assert (area.path, area.repo_id) == ("plans/tasks", "web")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["repos.wbe.verify", "true"], "did you mean web?"),
        (["repos.web.path", "other"], "read only from taskplane-workspace.yaml"),
        (["--user", "repos.web.verify", "true"], "only in the config of a workspace"),
    ],
)
def test_config_refuses_what_would_not_work(workspace, arguments, message):
    before = workspace.files()

    assert message in workspace.run("config", *arguments).err
    assert workspace.files() == before


def test_a_slip_in_the_pointer_that_leads_to_the_workspace_file_is_named(folder):
    folder.write(".pi/taskplane-pointer.json", '{"config_repo": "plans",}')

    assert "taskplane-pointer.json:1: not valid JSON: remove the comma" in folder.run("orch", "all").err


@pytest.mark.parametrize(
    ("repos", "message"),
    [
        ("".join(f"  r{n}: {{path: r{n}}}\n" for n in range(498)), "501 repositories, and the limit is 500"),
        (f"  {'a' * 101}: {{path: a}}\n", "use at most 100 characters"),
        ("  a: {path: a, default_branch: --force}\n", "default_branch cannot start with `-`"),
    ],
    ids=["repositories", "ID", "branch"],
)
def test_what_git_or_the_disk_could_not_take_is_refused(folder, repos, message):
    folder.define("repos:\n", f"repos:\n{repos}")

    assert message in folder.error()
