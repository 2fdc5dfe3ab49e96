import shutil

import pytest
from support import fixtures
from support.workspace import segments

workspace = fixtures.workspace

NOWHERE = {"plans": [], "api": [], "web": []}
EVERYWHERE = {"plans": ["TP-1"], "api": ["TP-1"], "web": ["TP-1"]}
# For git's reference-transaction hook: an orch branch moves, and is not just being made.
ON_A_MOVE = '[ "$1" = {0} ] && grep -v "^0000" | grep -q " refs/heads/orch/" || exit 0\n'
REVERT = ("revert", "-m1", "HEAD")
SPLIT = "in some of its repositories only"


def on_orch_branch(workspace, repo, *command):
    for arguments in (("switch", "-q", workspace.state()["orchBranch"]), command, ("switch", "-q", "main")):
        workspace.git("-C", repo, *arguments)


@pytest.fixture
def both(workspace):
    workspace.task("TP-1", steps=segments("api web"))
    return workspace


@pytest.mark.parametrize(("red", "green"), [("api", "web"), ("web", "api")])
def test_if_one_repository_fails_its_checks_none_moves_and_each_is_shown(both, red, green):
    both.define(**{red: {"verify": ["test ! -e out"]}, green: {"verify": ["true"]}})
    both.configure(failure={"maxRetries": 0})
    output = both.finish(code=1)
    assert both.merges() == NOWHERE
    assert f"{green}: passed" in output and f"`test ! -e out` in {red} exited with status 1" in output
    assert {each["repoId"]: each["lastChecks"] for each in both.state()["repos"]} == {
        "plans": None,
        red: "failed",
        green: "passed",
    }


def test_a_task_that_is_sent_back_starts_in_the_red_repository(both):
    both.define(api={"verify": ["test ! -e broken"]})
    both.script("TP-1", "work; tick; case $CALL in 1) touch broken ;; 3) rm broken ;; esac")
    both.finish()
    assert both.merges() == EVERYWHERE and len(both.calls()) == 3


@pytest.mark.parametrize("last", ["api", "web"])
@pytest.mark.real_exec
def test_an_engine_that_dies_between_two_repositories_finishes_from_its_intent(both, last):
    both.configure(merge={"verify": ['echo >> "$CONTROL/checks"']})
    wait = 'touch "$CONTROL/holding-git"; until [ -e "$CONTROL/release-git" ]; do sleep 0.05; done'
    both.commit()
    both.hook(last, "reference-transaction", ON_A_MOVE.format("committed") + wait)
    both.run("orch", "all", "--detach")
    both.await_holding("git")
    both.power_cut()
    both.release("git")
    assert both.merges() == {**NOWHERE, "api": ["TP-1"], last: ["TP-1"]}
    assert "not finished" in both.run("orch-integrate", code=2)
    checks = (both.control / "checks").read_text()
    assert "is not where the journal has it" not in both.run("orch-resume")
    assert both.merges() == EVERYWHERE and both.about("TP-1")["verified"]
    assert (both.control / "checks").read_text() == checks and len(both.calls()) == 2


def test_a_branch_that_cannot_move_takes_the_others_back(both):
    both.commit()
    hook = both.hook("web", "reference-transaction", ON_A_MOVE.format("prepared") + "exit 1")
    assert "web: git update-ref failed" in both.run("orch", "all", code=3)
    assert both.merges() == NOWHERE
    hook.unlink()
    both.run("orch-resume")
    assert both.merges() == EVERYWHERE


def test_a_landing_that_cannot_be_taken_back_is_finished_before_any_integration(workspace):
    workspace.task("TP-1", repo="plans")
    workspace.task("TP-2", steps=segments("api web"), after=["TP-1"])
    workspace.commit()
    once = '[ ! -e "$CONTROL/moved" ] && touch "$CONTROL/moved"'
    hooks = [
        workspace.hook(repo, "reference-transaction", ON_A_MOVE.format("prepared") + script)
        for repo, script in (("api", once), ("web", "exit 1"))
    ]
    workspace.run("orch", "all", code=3)
    assert "TP-2 landed in some repositories only" in workspace.run("orch-integrate", code=1)
    for hook in hooks:
        hook.unlink()
    workspace.run("orch-resume")
    assert workspace.merges() == {"plans": ["TP-1", "TP-2"], "api": ["TP-2"], "web": ["TP-2"]}


def test_someone_elses_commit_on_one_branch_is_kept_and_the_task_lands_on_top(both):
    both.script("TP-1", "hold; work; tick")
    both.start("TP-1")
    theirs = both.git("-C", "web", "commit-tree", "-p", "HEAD", "-m", "Theirs", "HEAD^{tree}")
    both.git("-C", "web", "branch", "-f", both.state()["orchBranch"], theirs)
    both.release("TP-1")
    both.run("orch-wait")
    assert both.merges() == EVERYWHERE
    assert both.git("-C", "web", "rev-parse", f"{both.state()['orchBranch']}^") == theirs


@pytest.mark.parametrize("lasting", [False, True])
def test_a_git_query_that_fails_means_unknown_and_not_missing(both, lasting):
    fail = '[ -e "$CONTROL/failing" ]' if lasting else 'rm "$CONTROL/failing" 2> /dev/null'
    both.program(
        "git",
        f'case "$*" in *"/web "*orch/*) if {fail}; then echo "fatal: try again" >&2; exit 128; fi ;; esac\n'
        f'exec {shutil.which("git")} "$@"',
    )
    both.script("TP-1", "hold; work; tick")
    both.start("TP-1")
    (both.control / "failing").touch()
    both.release("TP-1")
    if lasting:
        assert "try again" in both.run("orch-wait", code=3)
        (both.control / "failing").unlink()
    both.run("orch-resume" if lasting else "orch-wait")
    assert both.merges() == EVERYWHERE and not (both.control / "failing").exists()
    assert not both.events("remedy_chosen") and len(both.calls()) == 2


def test_a_deleted_orch_branch_is_restored_in_its_repository(both):
    both.finish()
    both.git("-C", "web", "branch", "-D", both.state()["orchBranch"])
    assert "in web is gone" in both.run("orch-integrate", code=2)
    assert "in web is gone" in both.run("orch-repair")
    assert both.merges() == EVERYWHERE


@pytest.mark.parametrize("how", ["reset", "revert"])
def test_work_that_is_taken_off_one_branch_is_not_integrated_from_the_others(both, how):
    both.finish()
    branch = both.state()["orchBranch"]
    on_orch_branch(both, "web", *(("reset", "--hard", "HEAD^") if how == "reset" else REVERT))
    heads = both.heads()
    assert SPLIT in both.run("orch-integrate", code=1)
    assert f"on {branch} in web" in both.run("orch-repair")
    both.await_status("TP-1", "held" if how == "reset" else "failed")
    assert both.heads() == heads
    if how == "reset":
        both.run("orch-answer", "Q1", "merge")
        both.run("orch-wait")
        assert both.merges() == EVERYWHERE


def test_a_revert_is_noticed_also_where_it_takes_the_done_file_along(both):
    both.finish()
    for repo in ("web", "plans"):
        on_orch_branch(both, repo, *REVERT)
    assert SPLIT in both.run("orch-integrate", code=1)
    on_orch_branch(both, "api", *REVERT)
    assert "is reverted" in both.run("orch-repair")
    both.await_status("TP-1", "failed")


def test_a_retry_after_a_revert_redoes_the_steps_of_that_repository(both):
    both.script("TP-1", 'if grep -qF "[ ]" "$TASKPLANE_TASK_DIR/STATUS.md"; then work; tick; fi')
    both.finish()
    on_orch_branch(both, "api", *REVERT)
    both.run("orch-repair")
    both.await_status("TP-1", "failed")
    both.run("orch-retry", "TP-1")
    both.run("orch-wait")
    assert both.landed("api/out/TP-1") and "is reverted" in both.prompt("TP-1", 3)


def test_half_a_landing_that_someone_has_built_on_is_finished_before_any_integration(workspace):
    workspace.task("TP-1", repo="plans")
    workspace.task("TP-2", steps=segments("api web"), after=["TP-1"])
    workspace.commit()
    wait = 'touch "$CONTROL/holding-git"; sleep 600'
    hook = workspace.hook("api", "reference-transaction", ON_A_MOVE.format("committed") + wait)
    workspace.run("orch", "all", "--detach")
    workspace.await_holding("git")
    workspace.power_cut()
    hook.unlink()
    on_orch_branch(workspace, "api", "commit", "--allow-empty", "-m", "Theirs")
    workspace.git("-C", "web", "switch", "-q", workspace.state()["orchBranch"])  # So it cannot move.
    workspace.run("orch-resume", code=3)
    workspace.git("-C", "web", "switch", "-q", "main")
    assert SPLIT in workspace.run("orch-integrate", code=1)
    workspace.run("orch-resume")
    assert workspace.merges() == {"plans": ["TP-1", "TP-2"], "api": ["TP-2"], "web": ["TP-2"]}


@pytest.mark.parametrize("repos", ["api", "api web"])
def test_a_repository_that_goes_missing_pauses_the_batch_until_it_is_back(workspace, repos):
    workspace.configure(lanes={"maxLanes": 1}, failure={"maxRetries": 0})
    workspace.task("TP-1", "hold; work; tick", steps=segments(repos))
    workspace.task("TP-2", repo="api")
    workspace.start("TP-1")
    (workspace.root / "web").rename(workspace.scratch / "away")
    workspace.release("TP-1")
    assert "the repository web is missing" in workspace.run("orch-wait", code=3)
    assert "the repository web is missing" in workspace.run("orch-resume", code=2)
    (workspace.scratch / "away").rename(workspace.root / "web")
    workspace.run("orch-resume")
    assert all(workspace.landed(f"{repo}/out/TP-1") for repo in repos.split())


def test_a_batch_can_be_aborted_while_a_repository_is_missing(both):
    both.script("TP-1", "work; hold")
    both.start("TP-1")
    (both.root / "web").rename(both.scratch / "away")
    both.run("orch-abort", "--hard")
    assert both.state()["phase"] == "stopped" and both.saved("TP-1", "api/out/TP-1")
