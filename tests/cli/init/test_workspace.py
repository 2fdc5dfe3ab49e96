import json
import shutil

import pytest
from support import fixtures
from support.project import Project

pytestmark = pytest.mark.quick
project = fixtures.in_process_project
folder = fixtures.in_process_folder
workspace = fixtures.in_process_workspace

FILE, POINTER = ".pi/taskplane-workspace.yaml", ".pi/taskplane-pointer.json"
CONFIG, MANIFEST = "api/.taskplane/taskplane-config.json", "api/.taskplane/workspace.json"
TASK = {"docs/work/TP-004-a/PROMPT.md": "# Task: TP-004 - A\n"}


@pytest.fixture
def pair(folder):
    folder.repository("api", {"go.mod": "", "go.sum": ""})
    folder.repository("web", {"package.json": {"scripts": {"test": "jest"}}}, branch="trunk")
    return folder


def written(result):
    return {file["path"] for file in result.json["files"] if file["action"] != "keep"}


def paths(folder):
    return {id: member.root.name for id, member in folder.definition.members.items()}


def leave_only_the_clones(folder):
    folder.commit("api")
    shutil.rmtree(folder.root / ".pi")


@pytest.mark.parametrize("preset", ["minimal", "full"])
def test_a_folder_of_repositories_becomes_a_workspace(pair, preset):
    result = pair.run("init", "--preset", preset, "--no-trial")

    config, files = pair.load().config, pair.files()
    assert (result.err, pair.warnings(), pair.run("doctor").code) == ("", [], 0)
    assert "Config: in api/.taskplane" in result.out and "Checks in web: npm run test" in result.out
    assert (config.checks_in("api"), config.checks_in("web")) == (("go test ./...",), ("npm run test",))
    assert config.orchestrator.pre_warm.auto_detect
    assert json.loads(files[POINTER]) == {"config_repo": "api", "config_path": ".taskplane"}
    assert json.loads(files[MANIFEST])["repos"] == [
        {"name": "api", "path": "api", "default_branch": "main"},
        {"name": "web", "path": "web", "default_branch": "trunk"},
    ]
    assert "api/taskplane-tasks/CONTEXT.md" in files


def test_the_examples_run_at_once_and_git_sees_no_run_file(tmp_path):
    class Clones(Project):
        def make_repositories(self):
            self.repos = [self.root / "My API", self.root / "web"]
            for repo in self.repos:
                self.git("init", "-qb", "main", repo)
            self.commit()

        def configure(self):
            """That is left to `init`."""

    clones = Clones(tmp_path)
    try:
        clones.run("init")
        clones.finish("--agent", "shell", "-C", "web")

        assert [clones.git("-C", repo, "status", "--porcelain") for repo in clones.repos] == ["", ""]
        clones.run("orch-integrate")
        assert "second" in (clones.root / "My API/taskplane-example.txt").read_text()
    finally:
        clones.close()


def test_a_dry_run_writes_nothing(pair):
    before = pair.files()

    planned = pair.run("init", "--dry-run", "--json").json

    assert pair.files() == before
    done = pair.run("init", "--json").json
    assert (planned["files"], planned["workspace"]) == (done["files"], done["workspace"])
    assert done["workspace"]["repos"]["web"] == {"path": str(pair.root / "web"), "verify": ["npm run test"]}


@pytest.mark.parametrize(
    ("flags", "config_repo", "tasks_root"),
    [
        ("--config-repo web/", "web", "web/taskplane-tasks"),
        ("--tasks-root web/todo", "web", "web/todo"),
        ("--tasks-root docs/todo", "api", "api/docs/todo"),
        ("--config-repo API --tasks-root web/todo", "api", "web/todo"),
    ],
)
def test_flags_choose_the_repositories(pair, flags, config_repo, tasks_root):
    pair.run("init", *flags.split())

    assert f"{config_repo}/.taskplane/taskplane-config.json" in pair.files()
    assert (
        pair.definition.tasks_root == pair.load().config.task_runner.task_areas["general"].path == tasks_root
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--config-repo wbe", "did you mean web?"),
        ("--tasks-root ../out", "must be a path inside the project"),
        ("--config-repo web -C web", "--config-repo is for a workspace"),
    ],
)
def test_a_bad_flag_writes_nothing(pair, flags, message):
    before = pair.files()

    assert message in pair.run("init", *flags.split()).err
    assert pair.files() == before


@pytest.mark.parametrize(("flags", "config_repo"), [("", "plans"), ("--config-repo web", "web")])
def test_task_folders_are_taken_over_where_they_are(pair, flags, config_repo):
    pair.repository("docs")  # Not to be mistaken for the folder in `plans`.
    pair.repository("plans", TASK | {".pi/taskplane-config.json": {}})

    result = pair.run("init", *flags.split())

    assert [task["id"] for task in pair.run("tasks", "--json").json["tasks"]] == ["TP-004"]
    assert f"{config_repo}/.taskplane/taskplane-config.json" in pair.files()
    assert "plans has a config of its own, which is not read" in result.err


def test_folder_names_become_valid_and_distinct_ids(folder):
    names = {"my-app": "my-app", "my-app-2": "My App", "my-app-3": "my_app", "repo": "日本"}
    names |= {"123": "123", "null": "null", "ab-c": "ab:c"}
    for name in names.values():
        folder.git("init", name)

    result = folder.run("init")

    assert paths(folder) == names
    assert "123 has no commit yet" in result.err


def test_each_repository_is_listed_once_and_nothing_else(pair):
    pair.git("-C", "api", "worktree", "add", "../a-worktree")
    (pair.root / "a-link").symlink_to("web")
    (pair.root / "a-far").symlink_to(pair.repository("../far"))
    pair.repository(".hidden")
    pair.write("broken/.git", "")

    pair.run("init")

    assert paths(pair) == {"a-far": "far", "api": "api", "web": "web"}
    assert pair.definition.tasks_repo == "api"


@pytest.mark.parametrize(("tracked", "is_workspace"), [("elsewhere", True), ("project/notes", False)])
def test_a_repository_further_up_counts_only_if_it_has_files_here(pair, tracked, is_workspace):
    pair.write(f"../{tracked}", "")
    pair.git("-C", "..", "init")
    pair.git("-C", "..", "add", tracked)

    assert bool(pair.run("init", "--json").json["workspace"]) is is_workspace


def test_a_repository_that_holds_others_is_one_project(pair):
    pair.git("init")

    assert pair.run("init", "--json").json["workspace"] is None


def test_a_teammate_joins_with_the_same_ids_and_routing(pair):
    pair.write("plans/tasks/CONTEXT.md", "")
    pair.repository("plans")
    file = pair.define("  web:", "  ui:")
    file.write_text(file.read_text() + "  strict: true\n")
    pair.run("init", "--config-repo", "api")
    first = paths(pair), pair.load().config
    leave_only_the_clones(pair)
    committed = pair.files()

    assert written(pair.run("init", "--json")) == {FILE, POINTER}

    assert committed.items() <= pair.files().items()
    assert (paths(pair), pair.load().config) == first
    assert (pair.definition.tasks_repo, pair.definition.strict) == ("plans", True)


@pytest.mark.parametrize("manifest", [None, {"repos": [{"name": "web", "path": "../web"}]}])
def test_the_areas_of_a_shared_config_say_where_the_tasks_are(pair, manifest):
    areas = {name: {"path": f"web/work/{name}"} for name in "ab"}
    pair.write(CONFIG, {"taskRunner": {"taskAreas": areas}})
    pair.write("web/work/a/CONTEXT.md", "")
    if manifest:
        pair.write(MANIFEST, manifest)

    assert written(pair.run("init", "--json")) == {FILE, POINTER}
    assert (pair.definition.tasks_repo, pair.definition.tasks_root) == ("web", "web/work")
    assert paths(pair) == {"api": "api", "web": "web"}


def test_a_teammate_is_told_what_is_left_to_clone(pair):
    pair.run("init")
    leave_only_the_clones(pair)
    shutil.rmtree(pair.root / "web")

    assert f"web is missing; clone it to {pair.root}/web" in pair.run("init").err


def test_nothing_is_written_where_the_tasks_repository_should_be(pair):
    pair.run("init")
    leave_only_the_clones(pair)
    (pair.root / "api").rename(pair.root / "renamed")

    assert f"repository api is not at {pair.root}/api" in pair.run("init").err
    assert sorted(path.name for path in pair.root.iterdir()) == ["renamed", "web"]


def test_a_faulty_manifest_is_named_with_its_line(pair):
    pair.write(CONFIG, {})
    pair.write(MANIFEST, {"repos": 3})

    assert f"{MANIFEST}:2: repos:" in pair.run("init").err


@pytest.mark.parametrize("start", [".", "web", "api/taskplane-tasks"])
def test_a_second_run_creates_only_what_is_missing(pair, start):
    pair.run("init")
    whole, lost = pair.files(), {POINTER, MANIFEST, "api/taskplane-tasks/CONTEXT.md"}
    for name in lost:
        (pair.root / name).unlink()

    assert written(pair.run("init", "--json", "-C", start)) == lost
    assert pair.files() == whole


def test_a_file_written_by_hand_is_completed(workspace):
    workspace.define("plans/tasks", "plans/new")

    workspace.run("init")

    assert workspace.warnings() == []
    assert [task["repoId"] for task in workspace.run("tasks", "--json").json["tasks"]] == ["api", "api"]


def test_a_config_in_the_root_needs_no_pointer(workspace):
    workspace.configure({})

    assert written(workspace.run("init", "--json")) == set()
    assert "has a config of its own" in workspace.run("init", "--config-repo", "api").err


def test_force_overwrites_all_but_the_list_of_repositories(pair):
    pair.run("init")
    pair.write(FILE, pair.files()[FILE].decode() + "# Mine.\n")
    fresh = pair.files()
    for name in (CONFIG, MANIFEST, POINTER):
        pair.write(name, {})

    assert "config_repo must be set" in pair.run("init").err
    pair.run("init", "--force")

    assert pair.files() == fresh


def test_only_force_points_to_another_repository(pair):
    pair.run("init")

    assert "already names api" in pair.run("init", "--config-repo", "web").err
    pair.run("init", "--config-repo", "web", "--force")

    assert json.loads(pair.files()[POINTER])["config_repo"] == "web"


def test_a_folder_below_a_workspace_may_be_another(workspace):
    workspace.repository("side/tool")

    assert workspace.run("init", "--json", "-C", "side").json["root"] == str(workspace.root / "side")
