import shutil

import pytest
from support import fixtures
from support.workspace import REPOS, segments

workspace = fixtures.workspace


@pytest.fixture
def landed(workspace):
    workspace.configure(merge={"verify": ["test ! -e out -o ! -e rival"]})
    workspace.task("TP-1", steps=segments("api web"))
    workspace.finish()
    return workspace


def arrived(workspace):
    files = {"plans": "tasks/TP-1-job/.DONE", "api": "out/TP-1", "web": "out/TP-1"}
    return [repo for repo in REPOS if (workspace.root / repo / files[repo]).exists()]


def move_on(workspace, repo, path):
    workspace.write(f"{repo}/{path}", "mine\n")
    workspace.git("-C", repo, "add", "-A")
    workspace.git("-C", repo, "commit", "-qm", "Mine")


def test_each_repository_is_reported_and_one_without_work_may_be_anywhere(workspace):
    workspace.task("TP-1", repo="api")
    workspace.finish()
    workspace.git("-C", "web", "switch", "-qc", "elsewhere")
    move_on(workspace, "web", "file")
    output = workspace.run("orch-integrate")
    assert "api: integrated, on main" in output and "web: nothing to integrate" in output
    assert not [branch for branch in workspace.branches() if branch.startswith("orch/")]


@pytest.mark.parametrize(
    ("obstacle", "words"),
    [
        (lambda w: w.write("web/out/TP-1", "mine"), "would overwrite your changes to out/TP-1"),
        (lambda w: w.git("-C", "web", "switch", "-qc", "other"), "you are on other"),
        (lambda w: move_on(w, "web", "file"), "cannot fast-forward"),
        (lambda w: w.write("web/.git/index.lock", ""), "git is locked"),
    ],
)
def test_an_obstacle_in_one_repository_moves_none(landed, obstacle, words):
    obstacle(landed)
    heads = landed.heads()
    done = landed.exec(*landed.command, "orch-integrate")
    assert done.returncode and landed.heads() == heads
    assert "api: ready" in done.stderr and "plans: ready" in done.stderr
    assert words in next(line for line in done.stderr.splitlines() if line.startswith("  web: "))


def test_a_moved_base_is_verified_before_any_repository_moves(landed):
    move_on(landed, "web", "rival")
    assert "in web exited with status 1" in landed.run("orch-integrate", "--merge", code=1)
    assert arrived(landed) == []
    landed.git("-C", "web", "mv", "rival", "friend")
    landed.commit()
    landed.run("orch-integrate", "--merge")
    assert arrived(landed) == list(REPOS)
    landed.assert_tidy()


@pytest.mark.parametrize("mode", [(), ("--merge",)])
def test_a_half_done_integration_is_completed_by_running_it_again(landed, mode):
    if mode:
        landed.commit()
    hook = landed.hook("web", "reference-transaction", '[ "$1" != prepared ] || ! grep -q refs/heads/main')
    output = landed.run("orch-integrate", *mode, code=1)
    assert "api: integrated" in output and "plans: waits" in output
    assert "plans" not in arrived(landed) and not landed.state()["integratedAt"]
    hook.unlink()
    assert "api: main had it already" in landed.run("orch-integrate", *mode)
    assert arrived(landed) == list(REPOS)
    assert not any(landed.git("-C", repo, "status", "--porcelain") for repo in REPOS)


def test_staged_commits_nothing_anywhere(landed):
    heads = landed.heads()
    landed.run("orch-integrate", "--staged")
    assert arrived(landed) == list(REPOS) and landed.heads() == heads


def test_auto_integrates_every_repository(workspace):
    workspace.configure(lanes={"integration": "auto"}, merge={"verify": ["true"]})
    workspace.task("TP-1", steps=segments("api web"))
    assert "Integrated into main in api, main in web, main in plans" in workspace.finish()
    assert arrived(workspace) == list(REPOS)


def test_nothing_is_pushed_until_every_repository_can_have_its_pull_request(landed):
    landed.program("gh", 'echo "https://example.com/${PWD##*/}/pull/1"')

    def add_remote(repo):
        landed.git("clone", "-q", "--bare", "--single-branch", repo, landed.scratch / repo)
        landed.git("-C", repo, "remote", "add", "origin", landed.scratch / repo)

    add_remote("api")
    assert "web: there is no remote" in landed.run("orch-integrate", "--pr", code=2)
    assert "orch/" not in landed.git("-C", landed.scratch / "api", "branch")
    add_remote("web")
    add_remote("plans")
    found = {each["repoId"]: each["url"] for each in landed.json("orch-integrate", "--pr")["repos"]}
    assert found == {repo: f"https://example.com/{repo}/pull/1" for repo in REPOS}


def test_a_branch_that_the_journal_has_lost_is_integrated_from_git_alone(landed):
    shutil.rmtree(landed.root / ".pi/runtime")
    landed.run("orch-integrate")
    assert arrived(landed) == list(REPOS)


def test_a_need_of_a_repository_that_the_batch_never_had_is_named(landed):
    move_on(landed, "api", "file")
    landed.git("clone", "-q", "web", "lib")
    landed.define(lib={}, api={"needs": ["lib"]})
    assert "lib joined the workspace after" in landed.run("orch-integrate", "--merge", code=2)


@pytest.mark.parametrize(("missing", "code"), [("web", 0), ("api", 2)])
def test_only_a_repository_without_work_may_be_missing(workspace, missing, code):
    workspace.task("TP-1", repo="api")
    workspace.finish()
    shutil.rmtree(workspace.root / missing)
    assert ("the repository api is missing" in workspace.run("orch-integrate", code=code)) == bool(code)


def test_a_late_commit_in_a_repository_without_tasks_is_checked_too(workspace):
    workspace.configure(merge={"verify": ["test ! -e bad"]})
    workspace.task("TP-1", repo="api")
    workspace.finish()
    workspace.git("-C", "web", "switch", "-q", workspace.state()["orchBranch"])
    move_on(workspace, "web", "bad")
    workspace.git("-C", "web", "switch", "-q", "main")
    workspace.run("orch-repair")
    heads = workspace.heads()

    assert "in web exited with status 1" in workspace.run("orch-integrate", code=1)
    assert workspace.heads() == heads


def test_each_rewritten_repository_gets_only_the_work(workspace):
    workspace.task("TP-1", repo="api")
    workspace.commit()
    for repo in ("api", "web"):
        move_on(workspace, repo, "keys")
    workspace.run("orch", "all")
    for repo in ("api", "web"):
        workspace.git("-C", repo, "reset", "-q", "--hard", "HEAD^")

    said = workspace.run("orch-integrate", "--merge")

    assert arrived(workspace) == ["plans", "api"] and "web: nothing to integrate" in said
    assert "The work is unverified: no check is set in api." in said
    assert not any(workspace.git("-C", repo, "log", "--full-history", "--", "keys") for repo in REPOS)
    assert workspace.branches() == ["main"] * 3
