"""This code reads and finishes what the released version left, with no work lost and no call repeated.

The released version really runs: it is extracted from this repository's history.
"""

import subprocess
import sysconfig
import venv
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from support.autopilot_project import SLUG, UNCHECKED, AutopilotProject, analysis, answering, draft
from support.project import TASKPLANE, eventually, steps

pytestmark = pytest.mark.real_exec

RELEASE = "0d2d58f"
REPOSITORY = Path(__file__).parents[2]
RELEASED_ENGINE, RELEASED_RUNNER = "taskplane.daemon", "taskplane.lanes.runner"

# The first call leaves every kind of work and no later call makes it again, so a lost file stays lost.
TWO_CALLS = """
id=$TASKPLANE_TASK_ID
if [ $CALL = 1 ]; then
    echo committed > $id/committed; git add $id; git commit -qm "Part of $id"
    echo staged > $id/staged; git add $id
    echo edited > $id/edited
    echo untracked > $id/untracked
    rm $id/deleted
    tick_one
    hold
else
    echo $CALL > $id/last-call
    tick_one
fi
"""
FILES_AFTER_TWO_CALLS = {
    "committed": "committed\n",
    "staged": "staged\n",
    "edited": "edited\n",
    "untracked": "untracked\n",
    "last-call": "2\n",
}


class ReleasedProject(AutopilotProject):
    """A project whose commands run the released version until `upgrade` is called."""

    def __init__(self, scratch, released_python):
        super().__init__(scratch, "my project")
        self.released_python = released_python
        self.is_upgraded = False

    @property
    def command(self):
        return TASKPLANE if self.is_upgraded else [self.released_python, "-P", "-m", "taskplane"]

    def upgrade(self):
        self.is_upgraded = True

    def released_pids(self, module):
        """Return the IDs of this project's processes that run a module of the released version."""
        start = f"{self.released_python} -P -m {module} "
        return {pid for pid, line in self.command_lines().items() if line.startswith(start)}

    def assert_release_runs(self):
        assert self.released_pids(RELEASED_ENGINE) and self.released_pids(RELEASED_RUNNER)

    def await_exit(self):
        eventually(lambda: not self.processes())

    def two_call_task(self, id, **options):
        """Write a task whose first call does step 1 and then waits, with uncommitted work in the lane."""
        for name in ("edited", "deleted"):
            self.write(f"{id}/{name}", "original\n")
        self.task(id, TWO_CALLS, steps=steps("First", "Second"), **options)

    def all_calls(self):
        """Count the calls of every role, with keys such as `worker TP-1`."""
        return Counter((self.control / "calls").read_text().splitlines())

    def assert_reads(self, phase, statuses, *, engine_died=False):
        """Check that the status, the history and the report agree on the batch, as JSON and as text."""
        calls, status, report = self.all_calls(), self.json("orch-status"), self.json("report")
        latest = self.json("history")["batches"][0]
        for view in (status, report):
            assert {task["taskId"]: task["status"] for task in view["tasks"]} == statuses
        assert +Counter(latest["counts"]) == Counter(statuses.values())
        for view in (status, report, latest):
            assert (view["batchId"], view["phase"]) == (status["batchId"], phase)
        assert (report["engineDied"], latest["engineDied"]) == (engine_died, engine_died)
        for command in ("orch-status", "history", "report"):
            assert status["batchId"] in self.run(command)
        assert self.all_calls() == calls

    def assert_work_landed(self, id):
        """Check that the orch branch has all the work of a `two_call_task`, and its commit once."""
        branch = self.state()["orchBranch"]
        names = self.git("ls-tree", "--name-only", f"{branch}:{id}").split()
        assert {name: self.landed(f"{id}/{name}") for name in names} == FILES_AFTER_TWO_CALLS
        assert self.git("log", "--format=%s", branch).splitlines().count(f"Part of {id}") == 1

    def assert_completed(self, *ids):
        """Check that each task landed once, at no retry, and that no work was set aside on another branch."""
        report, branch = self.json("report"), self.state()["orchBranch"]
        assert report["phase"] == "completed" and self.state()["verified"]
        outcomes = {task["taskId"]: (task["status"], task["retries"]) for task in report["tasks"]}
        assert outcomes == dict.fromkeys(ids, ("succeeded", 0))
        merges = self.git("log", "--first-parent", "--merges", "--format=%s", f"main..{branch}")
        assert sorted(line.split()[1].rstrip(":") for line in merges.splitlines()) == sorted(ids)
        assert self.branches() == ["main", branch]
        self.assert_tidy()


@pytest.fixture(scope="module")
def released_python(tmp_path_factory):
    """A Python that imports the released Taskplane, and this environment's other packages."""
    git = ["git", "-C", REPOSITORY]
    if subprocess.run([*git, "cat-file", "-e", f"{RELEASE}^{{commit}}"], capture_output=True).returncode:
        pytest.skip(f"this clone's history lacks the released commit {RELEASE}; run `git fetch --unshallow`")
    source, environment = (tmp_path_factory.mktemp(name).resolve() for name in ("release", "release-venv"))
    archive = subprocess.check_output([*git, "archive", RELEASE, "taskplane", "supervisor"])
    subprocess.run(["tar", "-xf", "-", "-C", source], input=archive, check=True)

    # Unlike PYTHONPATH, an interpreter of its own cannot leak from one version's processes to the other's.
    venv.create(environment, symlinks=True)
    (packages,) = environment.glob("lib/*/site-packages")
    paths = (source, source / "supervisor", sysconfig.get_path("purelib"))
    (packages / "release.pth").write_text("".join(f"{path}\n" for path in paths))

    python = str(environment / "bin/python")
    for package in ("taskplane", "taskplane_supervisor"):
        show = f"import {package}; print({package}.__file__)"
        assert subprocess.check_output([python, "-Ic", show], text=True).startswith(f"{source}/")
    return python


@pytest.fixture
def project(tmp_path, released_python):
    with closing(ReleasedProject(tmp_path.resolve(), released_python)) as project:
        yield project.prepare()


def test_a_finished_batch_is_integrated_and_the_next_batch_builds_on_it(project):
    project.two_call_task("TP-1")
    project.start("TP-1")
    project.assert_release_runs()
    project.release("TP-1")
    project.run("orch-wait")
    project.await_exit()
    first_batch = project.state()["batchId"]

    project.upgrade()

    project.assert_reads("completed", {"TP-1": "succeeded"})
    project.assert_work_landed("TP-1")
    project.run("orch-integrate")
    assert {path.name: path.read_text() for path in project.root.glob("TP-1/*")} == FILES_AFTER_TWO_CALLS
    project.task("TP-2", "test -f TP-1/untracked; work; tick", after=["TP-1"])
    project.finish()
    project.assert_completed("TP-2")
    assert project.all_calls() == {"worker TP-1": 2, "worker TP-2": 1}
    _, earlier = project.json("history")["batches"]
    assert earlier["batchId"] == first_batch and earlier["integratedAt"]
    (task,) = project.json("report", first_batch)["tasks"]
    assert "TP-1/untracked" in [file["path"] for file in task["changes"]["files"]]


def test_a_paused_batch_is_resumed_from_its_work(project):
    project.task("TP-1")
    project.two_call_task("TP-2", after=["TP-1"])
    project.task("TP-3", after=["TP-2"])
    project.start("TP-2")
    project.assert_release_runs()
    project.run("orch-pause")
    project.release("TP-2")
    project.run("orch-wait", code=3)
    project.await_exit()
    assert project.calls() == ["TP-1", "TP-2"]

    project.upgrade()

    project.assert_reads("paused", {"TP-1": "succeeded", "TP-2": "pending", "TP-3": "pending"})
    project.run("orch-resume")
    project.assert_work_landed("TP-2")
    assert project.landed("out/TP-1") and project.landed("out/TP-3")
    assert project.all_calls() == {"worker TP-1": 1, "worker TP-2": 2, "worker TP-3": 1}
    project.assert_completed("TP-1", "TP-2", "TP-3")


def test_a_crashed_batch_is_resumed_with_the_uncommitted_work_of_each_lane(project):
    project.task("TP-1")
    project.two_call_task("TP-2", after=["TP-1"])
    project.two_call_task("TP-3", after=["TP-1"])
    project.start("TP-2", "TP-3")
    project.assert_release_runs()
    project.power_cut()
    for id in ("TP-2", "TP-3"):
        (lane,) = (path.parents[1] for path in project.root.glob(f".worktrees/*/lane-*/{id}/untracked"))
        changes = project.git("-C", lane, "status", "--porcelain", id).splitlines()
        assert changes == [f" D {id}/deleted", f" M {id}/edited", f"A  {id}/staged", f"?? {id}/untracked"]

    project.upgrade()

    project.assert_reads(
        "executing", {"TP-1": "succeeded", "TP-2": "stopped", "TP-3": "stopped"}, engine_died=True
    )
    project.run("orch-resume")
    project.assert_work_landed("TP-2")
    project.assert_work_landed("TP-3")
    assert project.all_calls() == {"worker TP-1": 1, "worker TP-2": 2, "worker TP-3": 2}
    project.assert_completed("TP-1", "TP-2", "TP-3")


@pytest.mark.parametrize("worker", ["is still working", "finished meanwhile"])
def test_a_released_runner_is_adopted_and_its_lane_then_runs_another_task(project, worker):
    project.two_call_task("TP-1")
    project.task("TP-2", 'hold; work; echo "$TASKPLANE_LANE" > lane; tick', after=["TP-1"])
    project.start("TP-1", options=["--lanes", "1"])
    project.assert_release_runs()
    runners = project.released_pids(RELEASED_RUNNER)
    project.kill_engine()
    if worker == "finished meanwhile":
        project.release("TP-1")
        eventually(lambda: "Finished" in project.run("logs", "TP-1"))

    project.upgrade()

    status = "running" if worker == "is still working" else "stopped"
    eventually(lambda: project.json("orch-status")["tasks"][0]["status"] == status)
    project.assert_reads("executing", {"TP-1": status, "TP-2": "pending"}, engine_died=True)
    project.run("orch-resume", "--detach")
    assert not project.released_pids(RELEASED_ENGINE)
    if worker == "is still working":
        # The message reaches the released runner through the lane's job file, which this engine rewrites.
        project.run("orch-steer", "TP-1", "Be brief")
        eventually(lambda: any("Be brief" in job.read_text() for job in project.root.rglob("job.json")))
        assert project.released_pids(RELEASED_RUNNER) == runners
        project.release("TP-1")
        eventually(lambda: project.calls().count("TP-1") > 1 and project.prompt("TP-1", 2))
        assert "Be brief" in project.prompt("TP-1", 2)
    project.await_holding("TP-2")
    assert not project.released_pids(RELEASED_RUNNER)
    project.release("TP-2")
    project.run("orch-wait")

    project.assert_work_landed("TP-1")
    assert project.landed("lane") == "1\n"
    assert project.all_calls() == {"worker TP-1": 2, "worker TP-2": 1}
    assert [task["attempts"] for task in project.json("report")["tasks"]] == [1, 1]
    project.assert_completed("TP-1", "TP-2")


def test_a_crashed_merger_is_called_again_and_no_worker_is(project):
    project.write("app", "0\n")
    project.task("TP-1", "hold; echo 1 > app; work; tick")
    project.task("TP-2", "hold; echo 2 > app; work; tick")
    half_done = "if [ $CALL = 1 ]; then echo half > app; hold merger; fi"
    project.script("TP-2", f'grep -q "^<<<<<<<" app; {half_done}; echo 3 > app', role="merger")
    project.start("TP-1", "TP-2")
    project.release("TP-1")
    project.await_status("TP-1", "succeeded")
    project.release("TP-2")
    project.await_holding("merger")
    project.assert_release_runs()
    project.power_cut()

    project.upgrade()

    project.assert_reads("executing", {"TP-1": "succeeded", "TP-2": "stopped"}, engine_died=True)
    project.run("orch-resume")
    assert [project.landed(path) for path in ("app", "out/TP-1", "out/TP-2")] == ["3\n", "TP-1\n", "TP-2\n"]
    assert project.all_calls() == {"worker TP-1": 1, "worker TP-2": 1, "merger TP-2": 2}
    project.assert_completed("TP-1", "TP-2")


def test_a_planning_run_that_waits_at_a_question_continues_with_the_answer(project):
    project.says("explorer", "explore", {"facts": ["README.md:1 is the only text"]})
    question = answering(analysis(0.4, question="Whom?"))
    project.says("analyst", "interview", f"hold analyst; {question}", analysis())
    project.plan("--detach")
    project.await_holding("analyst")
    project.assert_release_runs()
    project.release("analyst")
    assert "Whom?" in project.run("orch-wait", code=3)
    project.await_exit()
    question_id = project.question_id()

    project.upgrade()

    assert "Whom?" in project.run("orch-status") and project.question_id() == question_id
    project.assert_reads("paused", {})
    project.run("orch-answer", question_id, "Every user")
    project.run("orch-wait")
    assert project.asked() == ["explorer/explore", "analyst/interview", "analyst/interview", "planner/draft"]
    prompt = project.heard("analyst", "interview", 2)
    assert "README.md:1 is the only text" in prompt and "Whom?" in prompt and "Every user" in prompt
    assert "Every user" in project.own("spec.md").read_text()
    assert len(list(project.root.glob(f"{project.area}/*/PROMPT.md"))) == 1
    project.assert_tidy()


def test_a_crashed_autopilot_run_repeats_only_the_call_that_was_cut_short(project):
    project.says("planner", "draft", "hold planner", draft())
    project.autopilot("--detach", *UNCHECKED)
    project.await_holding("planner")
    project.assert_release_runs()
    project.power_cut()
    assert project.asked() == ["analyst/intake", "architect/notes", "planner/draft"]
    spec = project.own("spec.md").read_text()

    project.upgrade()

    project.assert_reads("planning", {}, engine_died=True)
    assert project.json("history")["batches"][0]["project"] == SLUG
    project.run("orch-resume")
    calls = ["analyst/intake", "architect/notes", "planner/draft", "planner/draft"]
    assert sorted(project.asked()) == sorted([*calls, "architect/judge-plan", "critic/judge-plan"])
    assert "Greet the user by name." in project.heard("planner", "draft", 2)
    assert project.own("spec.md").read_text() == spec
    assert project.calls() == ["AP-001"] and project.landed("out/AP-001")
    project.assert_completed("AP-001")
