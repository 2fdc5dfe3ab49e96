"""Each usual mistake works all the same, or gets its cause and the next command."""

import shutil

import pytest

from taskplane.git.repository import Repository
from taskplane.util.errors import UserError

pytestmark = pytest.mark.quick

NO_IDENTITY = "git config user.useConfigOnly true; echo > ~/.gitconfig"


@pytest.fixture
def project(project):
    project.install("tmux", "tmux 3.4")
    project.git("commit", "--allow-empty", "-m", "Start")
    return project


@pytest.fixture
def user(user):
    user.write("code", "old\n")
    user.commit("Start")
    return user


@pytest.mark.parametrize(
    ("mistake", "cause", "remedy"),
    [
        (lambda p: shutil.rmtree(p.root / ".git"), "is not in a git repository", "git init"),
        (lambda p: p.git("update-ref", "-d", "HEAD"), "has no commit yet", "git commit"),
        (lambda p: p.git("config", "user.name", ""), "does not know who you are", "git config user.name"),
        (lambda p: p.monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1"), "owns it", "safe.directory"),
        (lambda p: p.git("branch", "task"), "a branch named task", "git branch -m task"),
        (lambda p: p.git("branch", "saved"), "a branch named saved", "git branch -m saved"),
        (lambda p: (p.programs / "tmux").unlink(), "tmux is not installed", "install tmux 3.2"),
        (lambda p: p.install("tmux", "tmux 3.1c"), "tmux 3.1c is too old", "install tmux 3.2"),
    ],
)
def test_what_stops_orch_is_said_by_the_commands_before_it(project, mistake, cause, remedy):
    mistake(project)

    for *command, code in [("init", 0), ("doctor", 1), ("orch-plan", 0), ("orch", "all", 2)]:
        result = project.run(*command)
        said = result.out + result.err
        assert result.code == code and cause in said and remedy in said.lower().partition("next: ")[2]


@pytest.mark.parametrize(
    "command", ["init", "new Job", "orch-plan", "orch all", "attach", "logs TP-1", "orch-integrate", "clean"]
)
def test_no_command_goes_on_without_a_fit_git(project, command):
    (project.programs / "git").unlink()
    absent = project.run(*command.split())
    project.install("git", "git version 2.30.2")
    old = project.run(*command.split())

    assert absent.code == 2 and "git is not installed\nnext: install git 2.38" in absent.err
    assert old.code == 2 and "2.30.2 is too old\nnext: install git 2.38" in old.err


@pytest.mark.parametrize("command", ["attach", "logs TP-1", "orch-retry TP-1", "orch-wait"])
def test_before_any_batch_the_way_to_one_is_named(project, command):
    result = project.run(*command.split())

    assert result.code == 2 and "taskplane orch all" in result.err


def test_a_task_that_has_no_agent_is_named(project):
    assert "taskplane new" in project.run("orch", "all").out
    project.run("new", "For any agent", "--mission", "Do it.", "--review", "none")
    assert (
        "warning: there is no agent named shel"
        in project.run("new", "For one", "--mission", "Do it.", "--agent", "shel").err
    )

    assert "would not start: TP-001 cannot run: no coding agent" in project.run("orch-plan", "TP-001").out
    assert (
        "TP-002 cannot run: there is no agent named shel (did you mean shell?)"
        in project.run("orch", "TP-002").err
    )
    plan = project.run("orch-plan", "TP-001", "--agent", "shell").out
    assert "Next: `taskplane orch TP-001 --agent shell`" in plan


def test_a_branch_named_pr_is_named_once_it_is_in_the_way(project):
    project.git("branch", "pr")

    assert "a branch named" not in project.run("doctor").out
    with pytest.raises(UserError, match="a branch named pr") as raised:
        Repository(project.root).move_branch("pr/TP-1", "HEAD", None)
    assert "git branch -m pr" in raised.value.hint


def test_a_shallow_clone_with_a_detached_head_and_unsaved_edits(user):
    user.commit("Go on")
    source = user.root.rename(user.scratch / "source")
    user.exec("git", "clone", "--depth=1", source.as_uri(), user.root, cwd=user.scratch)
    user.git("switch", "--detach")
    user.write("code", "mine\n")
    user.write("never-added", "")

    said = user.paste(user.new("Renew", "echo new > code"), "taskplane orch ")

    assert "without your changes to code, never-added" in said and "1 of 1 landed" in said
    assert "git switch" in user.paste(said, "taskplane orch-integrate", code=2)
    user.git("switch", "main")
    assert "overwrite your changes to code" in user.run("orch-integrate", code=1)
    assert (user.root / "code").read_text() == "mine\n"
    user.git("stash")
    user.run("orch-integrate")
    assert user.file_on("main", "code") == "new\n"


def test_a_failed_batch_and_then_a_second(user):
    user.run("init", "--no-examples")
    user.run("config", "maxRetries", "0")
    user.run("config", "squash", "false")
    user.run("config", "verify", "echo No such module; false")
    said = user.paste(
        user.run("new", "No script", "--mission", "Do it.", "--agent", "shell"), "taskplane orch ", code=3
    )
    assert "No such module" in said
    assert "PROMPT.md has no sh block" in user.paste(said, "taskplane orch-resume --allow", code=1)
    user.run("config", "verification.mode", "permissive")
    assert "did you mean TP-001?" in user.run("orch-retry", "TP-01", code=2)
    (user.programs / "tmux").rename(user.programs / "away")
    assert "tmux is not installed" in user.run("orch-retry", "TP-001", code=2)
    (user.programs / "away").rename(user.programs / "tmux")

    user.paste(user.new("Renew", "echo new > code"), "taskplane orch ")
    user.commit("Move on")
    said = user.paste(user.run("orch-integrate", "TP-002", code=2), "taskplane orch-integrate", code=1)
    user.sh(NO_IDENTITY)
    assert "next: run `git config user.name" in user.paste(said, "taskplane orch-integrate", code=2)
    user.sh("git config user.name Ann; git config user.email ann@example.com")
    user.paste(said, "taskplane orch-integrate")

    assert user.file_on("main", "code") == "new\n"
    assert "no batch waits for integration" in user.run("orch-integrate", code=2)


def test_a_second_batch_before_the_first_is_integrated(user):
    for name in ("first", "second"):
        user.paste(user.new(name, f"touch {name}"), "taskplane orch ")

    said = user.run("orch-integrate")
    assert "You still lack the work of orch/" in said and user.file_on("main", "first") is None
    said = user.paste(user.paste(said, "taskplane orch-integrate", code=1), "taskplane orch-integrate")

    assert "still lack" not in said and user.file_on("main", "first") == user.file_on("main", "second") == ""


def test_a_file_in_the_way_of_the_run_files_is_named(project):
    project.run("init")
    project.write(".pi/runtime", "")

    result = project.run("orch", "all")

    assert result.code == 2 and ".pi/runtime" in result.err and "next: " in result.err
