"""The backlog of a workspace, and the commands that show it and add to it."""

import json
import subprocess
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from taskplane.cli.commands import new, preview, tasks
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.authoring.folders import render_prompt
from taskplane.tasks.backlog.repo_routing import RoutingRules, read_routed_task
from taskplane.tasks.backlog.selection import Backlog
from taskplane.tasks.task import Step, Task
from taskplane.util.errors import UserError
from taskplane.util.roots import WorkspaceRoot

pytestmark = pytest.mark.quick

REPOS = ("plans", "api", "web", "docs")
ROUTING = RoutingRules(repos=REPOS, default_repo="plans")
SEGMENTED = "### Step 1: Build\n- [ ] a\n#### Segment: web\n- [ ] b\n### Step 2: Close\n"


@pytest.fixture
def root(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    root = tmp_path / "workspace"
    for repo in REPOS:
        subprocess.run(["git", "init", "-q", str(root / repo)], check=True)
    (root / "plans/tasks").mkdir()
    (root / ".pi").mkdir()
    (root / ".pi/taskplane-workspace.yaml").write_text(
        "repos:\n"
        + "".join(f"  {repo}:\n    path: {repo}\n" for repo in REPOS)
        + "routing:\n  tasks_root: plans/tasks\n  task_packet_repo: plans\n  default_repo: plans\n"
    )
    config = {"configVersion": 1, "taskRunner": {"taskAreas": {"general": {"path": "plans/tasks"}}}}
    (root / ".pi/taskplane-config.json").write_text(json.dumps(config))
    monkeypatch.chdir(root)
    monkeypatch.setenv("HOME", str(tmp_path))
    return root


def add(root: Path, name: str, repo: str, *after: str, text: str = "", done: bool = False) -> None:
    folder = root / "plans/tasks" / name
    folder.mkdir(parents=True)
    (folder / "PROMPT.md").write_text(f"# Work\n**Repo:** {repo}\n**Depends on:** {', '.join(after)}\n{text}")
    if done:
        (folder / ".DONE").touch()


def backlog(root: Path, routing: RoutingRules | None = ROUTING) -> Backlog:
    return Backlog(root, {"general": "plans/tasks"}, routing=routing)


def run(*arguments: str) -> str:
    app = typer.Typer()
    for command in (tasks.tasks, new.new, preview.orch_plan, preview.orch_deps):
        app.command()(command)
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def test_a_routing_fault_stops_only_its_own_pending_task(root: Path) -> None:
    add(root, "TP-1", "retired", done=True)
    add(root, "TP-2", "api", "TP-1")
    add(root, "TP-3", "wbe")
    fault = 'plans/tasks/TP-3/PROMPT.md:2: the workspace has no repository "wbe" (did you mean web?)'

    assert [task.id for task in backlog(root).tasks] == ["TP-1", "TP-2", "TP-3"]
    assert list(map(str, backlog(root).warnings)) == [fault]
    assert [(task.repo, task.reads) for task in backlog(root).select(["TP-2"], root).tasks] == [("api", ())]
    with pytest.raises(UserError) as caught:
        backlog(root).select(["all"], root)
    assert str(caught.value) == fault


def test_a_task_reads_the_repositories_of_all_that_it_builds_on(root: Path) -> None:
    add(root, "archive/TP-1", "docs", done=True)
    add(root, "TP-2", "api", "TP-1", text=SEGMENTED)
    add(root, "TP-3", "api", "TP-2", "TP-4", done=True)
    add(root, "TP-4", "api", "TP-3", done=True)
    add(root, "TP-5", "plans", "TP-4")

    selected = backlog(root).select(["all"], root).tasks
    assert [task.reads for task in selected] == [("docs",), ("api", "docs", "web")]
    assert backlog(root).select(["all"], root, also_done=["TP-2"]).tasks == selected[1:]
    assert not any(task.reads for task in backlog(root, None).tasks)


def test_a_long_chain_is_followed_to_its_start(root: Path) -> None:
    add(root, "TP-1", "web")
    for number in range(2, 1201):
        add(root, f"TP-{number}", "api", f"TP-{number - 1}")
    assert backlog(root).tasks[-1].reads == ("api", "web")


def test_a_prompt_alone_is_routed_as_in_the_backlog(root: Path) -> None:
    add(root, "TP-1", "?", text=SEGMENTED)
    areas = {"general": {"path": "./plans/tasks/", "repoId": "API"}}
    config = Config.model_validate({"taskRunner": {"taskAreas": areas}})
    routing = RoutingRules.of(Workspace(WorkspaceRoot(root)), config)

    [task] = backlog(root, routing).tasks
    assert task.repos == ("api", "web")
    assert read_routed_task((root / task.folder / "PROMPT.md").read_text(), task.folder, routing) == task


def test_listings_name_the_repositories(root: Path) -> None:
    add(root, "TP-1", "api", text=SEGMENTED)
    add(root, "TP-2", "docs", "TP-1")

    for command in ("tasks", "orch-plan", "orch-deps"):
        assert "Work  [api → web → api]\n" in run(command)
        assert "Work  [docs]" in run(command)
    first = json.loads(run("tasks", "--json"))["tasks"][0]
    assert (first["repoId"], [step["number"] for step in first["steps"]]) == ("api", [1, 2])
    assert first["segments"] == [
        {"segmentId": "TP-1::api", "repoId": "api", "steps": [1]},
        {"segmentId": "TP-1::web", "repoId": "web", "steps": [1]},
        {"segmentId": "TP-1::api::2", "repoId": "api", "steps": [2]},
    ]


def test_a_new_task_names_a_target_only_when_asked(root: Path) -> None:
    made = [
        json.loads(run("new", "Work", "--json", *options))
        for options in (["--repo", "API"], ["--scope", "web/page.ts"])
    ]

    assert [task["repoId"] for task in made] == ["api", "web"]
    assert json.loads(run("tasks", "--json")) == {"tasks": made, "waiting": [], "warnings": []}
    assert "Execution Target" not in (root / made[1]["folder"] / "PROMPT.md").read_text()


def test_a_new_task_that_could_not_run_is_not_made(root: Path) -> None:
    with pytest.raises(UserError, match="did you mean web"):
        run("new", "Work", "--repo", "wbe")
    with (root / ".pi/taskplane-workspace.yaml").open("a") as file:
        file.write("  strict: true\n")
    with pytest.raises(UserError, match="must name its repository"):
        run("new", "Work")
    assert not list((root / "plans/tasks").iterdir())


def test_a_project_that_is_no_workspace_names_no_repository(root: Path) -> None:
    (root / ".pi/taskplane-workspace.yaml").unlink()
    add(root, "TP-1", "api", text=SEGMENTED)

    [task] = json.loads(run("tasks", "--json"))["tasks"]
    assert (task["repoId"], task["segments"]) == (None, [])
    assert "Work\n" in run("tasks")
    with pytest.raises(UserError, match="not a workspace"):
        run("new", "Work", "--repo", "api")


@pytest.mark.parametrize("mission", ["**Repo:** web", "## Segment DAG\nRepos: web", "## Segment DAG\nSoon"])
def test_a_mission_cannot_route_its_task(mission: str) -> None:
    task = Task(id="TP-1", title="Work", folder="tasks/TP-1", steps=(Step(number=1, name="Do"),))
    assert read_routed_task(render_prompt(task, mission), task.folder, ROUTING).repos == ("plans",)
