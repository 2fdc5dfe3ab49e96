"""Commands that meet an integration, and commits that reach the orch branch after its last check."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import Queue

import pytest
from support import gh
from support.project import eventually

from taskplane.engine.batch_lock import batch_lock, own_holder_name
from taskplane.settings.workspace.layout import Workspace

HOLD = 'touch "$CONTROL/holding-check"; until test -e "$CONTROL/release-check"; do sleep 0.05; done'
COUNTED = 'echo run >> "$CONTROL/checks"; if test -e bad; then echo "bad is $((1 + 1))"; exit 1; fi'


class Background:
    def __init__(self, project, *arguments):
        self._output = project.scratch / f"output-{len(list(project.scratch.glob('output-*')))}"
        with self._output.open("w") as file:
            streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            self.process = subprocess.Popen(
                [*project.command, *arguments], cwd=project.root, env=project.env, **streams
            )

    def await_words(self, words):
        eventually(lambda: words in self._output.read_text() or self.process.poll() is not None)
        assert words in self._output.read_text()

    def finish(self, code=0):
        assert self.process.wait(60) == code, self._output.read_text()
        return self._output.read_text()


def held_integration(project, *options):
    """TP-1 has landed and TP-2 has failed. The integration is in its checks."""
    project.configure(merge={"verify": [f"if test -e later; then {HOLD}; fi"]}, failure={"maxRetries": 0})
    project.task("TP-1")
    project.task("TP-2", "exit 1")
    project.finish(code=1)
    project.write("later", "")
    project.commit()
    integration = Background(project, "orch-integrate", *options)
    project.await_holding("check")
    return integration


def commit_on_orch(project, script):
    add = f"git worktree add -q ../fix {project.state()['orchBranch']}"
    commit = f"(cd ../fix; {script}; git add -A; git commit -qm Fix --allow-empty)"
    done = project.exec("sh", "-ec", f"{add}; {commit}; git worktree remove ../fix")
    assert done.returncode == 0, done.stderr


def add_remote(project):
    gh.install(project)
    project.git("clone", "-q", "--bare", ".", project.scratch / "remote.git")
    project.git("remote", "add", "origin", project.scratch / "remote.git")


def check_runs(project):
    return len((project.control / "checks").read_text().split())


def test_every_change_waits_for_the_integration_and_then_sees_its_outcome(project):
    integration = held_integration(project, "--merge")
    project.task("TP-3", after=["TP-1"])
    changes = [
        ["orch-add", "TP-3"],
        ["orch-reject", "TP-1", "No"],
        ["orch-sync"],
        ["orch-retry", "TP-2"],
        ["orch-skip", "TP-2"],
    ]
    refused = [Background(project, *each) for each in changes]
    second, clean = Background(project, "orch-integrate", "--merge"), Background(project, "clean")
    for each in (*refused, second, clean):
        each.await_words("Waiting for `taskplane orch-integrate` (process ")
    assert project.json("orch-status")["phase"] == "failed"

    project.release("check")

    integration.finish()
    assert all("already integrated" in each.finish(2) for each in refused)
    assert "no batch waits" in second.finish(2)
    clean.finish()
    assert (project.root / "out/TP-1").exists() and sorted(project.calls()) == ["TP-1", "TP-2"]


def test_a_new_batch_waits_and_starts_from_the_integrated_branch(project):
    integration = held_integration(project, "--merge")
    project.task("TP-3", after=["TP-1"])
    batch = Background(project, "orch", "TP-3")
    batch.await_words("Waiting for")
    project.release("check")
    integration.finish()
    assert "builds on" not in batch.finish()
    project.run("orch-integrate")


@pytest.mark.real_exec
def test_a_killed_integration_frees_the_batch_and_an_accepted_request_keeps_the_next_one_out(project):
    integration = held_integration(project, "--merge")
    project.script("TP-2", "hold; work; tick")
    retry = Background(project, "orch-retry", "TP-2")
    retry.await_words("Waiting for")

    integration.process.kill()

    retry.finish()
    assert "is not finished" in project.run("orch-integrate", "--merge", code=2)
    project.release("TP-2", "check")
    project.run("orch-wait")
    assert "2 tasks" in project.run("orch-integrate", "--merge")
    integration.process.wait()


def test_a_rejection_waits_for_an_automatic_integration(project):
    project.configure(lanes={"integration": "auto"}, merge={"verify": ["true"]})
    project.task("TP-1")
    (hook := project.root / ".git/hooks/post-merge").write_text(f"#!/bin/sh\n{HOLD}\n")
    hook.chmod(0o755)
    project.start("check")
    commands = [Background(project, "orch-reject", "TP-1", "No"), Background(project, "orch-pause")]
    for each in commands:
        each.await_words("Waiting for the automatic integration")
    project.release("check")
    assert all("already integrated" in each.finish(2) for each in commands)


def test_a_commit_made_during_the_checks_stops_the_integration(project):
    integration = held_integration(project, "--staged")
    commit_on_orch(project, "touch new")
    project.release("check")
    assert "moved meanwhile" in integration.finish(1)
    assert not (project.root / "out").exists()


def test_a_commit_made_while_the_checkout_moves_keeps_the_branch(project):
    project.task("TP-1")
    project.finish()
    (hook := project.root / ".git/hooks/post-merge").write_text(f"#!/bin/sh\n{HOLD}\n")
    hook.chmod(0o755)
    integration = Background(project, "orch-integrate")
    project.await_holding("check")
    commit_on_orch(project, "touch new")
    project.release("check")
    assert "has gained commits meanwhile, so it stays" in integration.finish()

    project.run("orch-integrate")
    assert (project.root / "new").exists() and project.branches() == ["main"]


def test_a_late_commit_is_checked_before_it_is_delivered_in_any_way(project):
    project.configure(merge={"verify": [COUNTED]}, verification={"flakyReruns": 0})
    project.task("TP-1")
    project.finish()
    add_remote(project)
    runs = check_runs(project)
    assert project.json("orch-integrate", "--pr")["verified"] and check_runs(project) == runs
    commit_on_orch(project, "touch bad")
    before, pushed = project.checkout(), project.git("ls-remote", "origin")

    for options in ([], ["--staged", "--allow-red-base"], ["--pr"]):
        said = project.run("orch-integrate", *options, code=1)
        assert "bad is 2" in said and "commit a fix" in said and "--allow-red-base" not in said
        assert "bad is 2" in Path(said.split("Full output: ")[1].splitlines()[0]).read_text()

    assert (project.checkout(), project.git("ls-remote", "origin")) == (before, pushed)
    commit_on_orch(project, "mv bad good")
    assert "unverified" not in project.run("orch-integrate")
    assert (project.root / "good").exists()


@pytest.mark.parametrize("command", [["orch-repair"], ["orch-add", "TP-2"]])
def test_a_red_commit_that_the_engine_has_seen_is_still_refused(project, command):
    project.configure(merge={"verify": [COUNTED]}, verification={"flakyReruns": 0})
    project.task("TP-1")
    project.finish()
    commit_on_orch(project, "touch bad")
    project.task("TP-2")
    project.run(*command)
    project.exec(*project.command, "orch-wait")
    assert len(project.events("branches_moved")) == 2
    assert "bad is 2" in project.run("orch-integrate", code=1)


def test_a_branch_that_the_journal_does_not_know_is_checked_or_named_unverified(project):
    project.commit()
    project.git("switch", "-qc", "orch/someone-1")
    project.write("bad", "")
    project.commit()
    project.git("switch", "-q", "main")
    project.configure(merge={"verify": [COUNTED]})
    assert "bad is 2" in project.run("orch-integrate", code=1)

    project.configure()
    result = project.json("orch-integrate")
    assert not result["verified"] and "no batch here made the branch" in result["unverifiedReasons"][-1]


def test_work_that_landed_on_a_red_base_is_named_and_not_checked_again(project):
    project.configure(merge={"verify": [COUNTED]}, verification={"flakyReruns": 0})
    project.write("bad", "")
    project.task("TP-1")
    project.finish("--allow-red-base")
    add_remote(project)
    runs = check_runs(project)

    result = project.json("orch-integrate", "--pr")
    said = project.run("orch-integrate")

    assert (result["verified"], result["unverifiedTasks"]) == (False, ["TP-1"])
    assert "The work is unverified" in gh.requests(project.control)[0]["body"]
    assert "The work is unverified: `echo" in said and "TP-1 landed unverified." in said
    assert check_runs(project) == runs


def test_a_thread_waits_for_the_batch_lock_that_another_thread_holds(tmp_path):
    workspace, notices = Workspace(tmp_path), Queue()
    workspace.runtime.mkdir(parents=True)

    def press():
        with batch_lock(workspace, "the second button", notices.put):
            return own_holder_name(workspace)

    with ThreadPoolExecutor() as pool:
        with batch_lock(workspace, "the first button", notices.put):
            second = pool.submit(press)
            assert notices.get(timeout=30).startswith("Waiting for the first button")
            assert not second.done()
        assert second.result().startswith("the second button")
