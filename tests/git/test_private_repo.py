"""Each lane has a private repository, in every kind of repository that users have."""

import shutil
import stat

import pytest
from support.project import eventually


def sh(project, script, cwd=None):
    done = project.exec("sh", "-ec", script, cwd=cwd)
    assert done.returncode == 0, done.stderr
    return done.stdout


def move_to(project, folder):
    project.root = project.repos[0] = project.scratch / folder


def make_venv(project):
    project.root.rename(project.scratch / "plain")  # No folder on PATH can have a colon in its name.
    move_to(project, "plain")
    sh(project, "python3 -m venv --without-pip .venv")


def test_setup_keeps_its_git_settings_and_hooks_and_an_agent_does_not(project):
    install = 'printf "#!/bin/sh\\necho %s >> \\"\\$CONTROL/hooks\\"\\n" $1 > "$2"; chmod +x "$2"'
    project.program("install-hook", install)
    hooks = '"$(git rev-parse --git-path hooks)"'
    setup = (
        f"git config tool.ready yes; git config --global tool.too yes; install-hook setup {hooks}/commit-msg"
    )
    project.configure(worktrees={"setup": [setup]}, lanes={"maxLanes": 1})
    meddle = f"git config user.email agent@example.com; git config --global user.name Agent; rm {hooks}/*"
    project.task("TP-1", f"work; tick; {meddle}")
    project.task("TP-2", "{ git config tool.ready; git config tool.too; } > seen; tick", after=["TP-1"])
    project.commit()
    sh(project, "install-hook user .git/hooks/pre-commit")
    files = [project.scratch / "home/.gitconfig", project.root / ".git/config"]
    before = {file: file.read_bytes() for file in (*files, *project.root.glob(".git/hooks/*"))}

    project.run("orch", "all")

    assert {file: file.read_bytes() for file in (*files, *project.root.glob(".git/hooks/*"))} == before
    assert project.landed("seen") == "yes\nyes\n"
    assert (project.control / "hooks").read_text().split() == ["user", "setup"] * 2
    authors = project.git("log", "--format=%an %ae", project.state()["orchBranch"])
    assert {*authors.splitlines()} == {"Test test@example.com"}


def test_a_hook_finds_its_neighbours_and_setup_cannot_write_into_a_shared_hooks_folder(project):
    project.configure(worktrees={"setup": ['touch "$(git rev-parse --git-path hooks)/pre-push"']})
    project.task("TP-1", "work; git add -A; git commit -qm Mine; tick")
    project.commit()
    (tools := project.scratch / "home/tools/hooks").mkdir(parents=True)
    (tools / "../lint").write_text('echo linted >> "$CONTROL/hooks"\n')
    (tools / "pre-commit").write_text('#!/bin/sh\n. "$(dirname "$0")/../lint"\n')
    (tools / "pre-commit").chmod(0o755)
    project.git("config", "--global", "core.hooksPath", "~/tools/hooks")

    project.run("orch", "all")

    assert (project.control / "hooks").read_text() == "linted\n"
    assert [file.name for file in tools.iterdir()] == ["pre-commit"]


def test_a_setting_that_holds_only_for_this_checkout_holds_in_its_lanes(project):
    project.task("TP-1")
    project.commit()
    (project.scratch / "home/work").write_text("[user]\nemail = work@example.com\n")
    project.git("config", "--global", "includeIf.onbranch:main.path", "~/work")
    project.run("orch", "all")
    assert (
        project.git("log", "-1", "--format=%ae", f"{project.state()['orchBranch']}^2") == "work@example.com"
    )


def test_a_lane_reads_branches_and_tags_that_the_user_deletes_and_collects_meanwhile(project):
    project.task(
        "TP-1", "work; git add -A; git commit -qm Mine; hold; git show old:draft v1:draft > seen; tick"
    )
    project.commit()
    sh(project, "git switch -qc old; echo draft > draft; git add draft; git commit -qm Draft")
    sh(project, "git tag -am One v1; git switch -q main")
    project.start("TP-1")
    sh(project, "git branch -qD old; git tag -d v1; git reflog expire --expire=now --all")
    sh(project, "git gc -q --prune=now; git worktree prune; git clean -qxfd -e .pi")
    project.release("TP-1")
    project.run("orch-wait")
    assert project.landed("seen").startswith("draft\n") and project.calls() == ["TP-1"]
    project.assert_tidy()


def test_git_in_a_lane_that_lost_its_link_does_not_reach_the_checkout(project):
    lose = "work; tick; rm .git; git commit -qm Lost --allow-empty || touch stopped; git init -q"
    project.task("TP-1", f"if [ $CALL = 1 ]; then {lose}; else tick; fi")
    project.commit()
    before = project.checkout()
    project.run("orch", "all")
    assert project.checkout() == before and project.landed("stopped") == ""


@pytest.mark.parametrize("options", ["--depth=1", "--filter=blob:none --sparse", "--filter=tree:0 --sparse"])
def test_a_shallow_or_partial_clone_gives_lanes_the_whole_tree(project, options):
    project.write("far/away", "old\n")
    project.commit()
    project.write("far/away", "here\n")
    project.configure(merge={"verify": ["test -f far/away"]})
    project.task("TP-1", "echo more >> far/away; git commit -qam Mine; git log --oneline; tick")
    project.commit()
    project.git("config", "uploadpack.allowFilter", "true")
    project.root.rename(project.scratch / "origin")
    sh(project, f'git clone -q {options} "file://$PWD/origin" clone', cwd=project.scratch)
    move_to(project, "clone")
    if "--sparse" in options:
        project.git("sparse-checkout", "set", ".pi", project.area)

    project.run("orch", "all")

    assert project.landed("far/away") == "here\nmore\n" and project.state()["verified"]
    project.git("fsck", "--no-dangling")


@pytest.mark.parametrize(
    "make",
    [
        "git -C first worktree add -qb second ../second",
        "git init -q outer; git -C outer -c protocol.file.allow=always submodule add -q ../first second",
    ],
    ids=["worktree", "submodule"],
)
def test_a_project_may_itself_be_a_worktree_or_a_submodule(project, make):
    project.task("TP-1", "work; git add -A; git commit -qm Mine; git tag mine; tick")
    project.commit()
    project.root.rename(project.scratch / "first")
    sh(project, make, cwd=project.scratch)
    move_to(project, "outer/second" if "outer" in make else "second")

    project.run("orch", "all")
    project.run("orch-integrate")

    assert (project.root / "out/TP-1").exists() and not project.git("tag")
    assert not list(project.scratch.glob("*/.git/**/alternates"))


def test_a_filter_finds_its_key_in_the_git_folder_and_the_secret_that_it_encrypts_may_land(project):
    project.pass_secrets(DEPLOY_TOKEN="dummy-not-a-real-secret")
    project.task("TP-1", 'grep -q plain vault; echo "$DEPLOY_TOKEN" >> vault; tick')
    project.write(".git/crypt/key", "n-za-m")
    project.write(".gitattributes", "vault filter=crypt\n")
    project.write("vault", "plain\n")
    for way, folder in (("clean", "--git-dir"), ("smudge", "--git-common-dir")):
        project.git("config", f"filter.crypt.{way}", f'tr a-z "$(cat "$(git rev-parse {folder})/crypt/key")"')
    project.git("config", "filter.crypt.required", "true")
    project.finish()
    assert project.landed("vault") == "cynva\nqhzzl-abg-n-erny-frperg\n" and project.calls() == ["TP-1"]


def test_a_push_in_a_submodule_does_not_reach_the_users_copy(project):
    sh(project, "git init -q lib; git -C lib commit -qm Start --allow-empty", cwd=project.scratch)
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(project.scratch / "lib"))
    project.task("TP-1", "git -C lib push -q origin HEAD:refs/heads/pushed || touch refused; tick")
    project.finish()
    assert project.landed("refused") == "" and not project.git("-C", "lib", "branch", "--list", "pushed")


def test_a_lane_branch_that_the_user_has_checked_out_stays_where_it_is(project):
    project.task("TP-1", "hold; work; tick")
    project.task("TP-2", after=["TP-1"])
    project.start("TP-1")
    (branch,) = [name for name in project.branches() if name.startswith("task/")]
    project.git("worktree", "add", "-q", "../look", branch)
    project.release("TP-1")
    project.run("orch-wait")
    assert project.landed("out/TP-2") and not project.git("-C", "../look", "status", "--porcelain")


def test_copies_are_no_more_readable_than_their_originals(project):
    project.write(".gitignore", "keys/\n*.env\n")
    project.configure(worktrees={"copyFiles": ["keys/", "*.env"]})
    project.task("TP-1", "hold; work; tick")
    for path, mode in (("keys/a", 0o644), ("own.env", 0o600), ("open.env", 0o644)):
        project.write(path, "text")
        (project.root / path).chmod(mode)
    (project.root / "keys").chmod(0o700)
    project.start("TP-1")
    (lane,) = project.root.glob(".worktrees/*/lane-1")
    modes = [stat.S_IMODE((lane / path).stat().st_mode) for path in ("keys/a", "own.env", "open.env")]
    assert modes == [0o600, 0o600, 0o644]


def crash_with_uncommitted_work(project, location):
    project.configure(lanes={"worktreeLocation": location})
    project.task("TP-1", "work; git add out; git commit -qm Part; echo loose > loose; hold")
    project.start("TP-1")
    project.power_cut()
    project.script("TP-1", "test -f out/TP-1 -a -f loose; git rev-parse --git-common-dir > repository; tick")
    (lane,) = project.scratch.glob("**/.worktrees/*/lane-1")
    return lane


def share_the_users_repository(project, lane):
    """Make the lane as earlier releases made it: a worktree of the user's repository."""
    branch = project.git("-C", lane, "branch", "--show-current")
    project.git("fetch", "-q", lane, f"+{branch}:{branch}")
    (lane / ".git").unlink()
    files = lane.rename(project.scratch / "files")
    shutil.rmtree(project.root / ".git/taskplane")
    project.git("worktree", "add", "-q", lane, branch)
    shutil.copytree(files, lane, dirs_exist_ok=True)
    (project.root / ".git/worktrees/lane-1/taskplane-kept").touch()


@pytest.mark.real_exec
@pytest.mark.parametrize(
    ("location", "is_shared", "moves"),
    [("subdirectory", True, False), ("sibling", True, True), ("sibling", False, True)],
)
def test_uncommitted_work_outlives_an_upgrade_and_a_move_of_the_project(project, location, is_shared, moves):
    lane = crash_with_uncommitted_work(project, location)
    if is_shared:
        share_the_users_repository(project, lane)
    if moves:
        (project.scratch / "elsewhere").mkdir()
        project.root.rename(project.scratch / "elsewhere/moved")
        move_to(project, "elsewhere/moved")

    project.run("orch-resume")

    assert project.landed("loose") == "loose\n" and "/.git/taskplane/" in project.landed("repository")
    project.assert_tidy()
    eventually(lambda: not list(project.scratch.glob("**/.worktrees")))


def test_the_runners_commit_runs_hooks_in_the_lanes_python_environment(project):
    project.write(".gitignore", ".venv\n")
    make_venv(project)
    project.env["VIRTUAL_ENV"] = str(project.root / ".venv")
    project.task("TP-1")
    project.commit()
    project.write(".git/hooks/pre-commit", '#!/bin/sh\necho "$VIRTUAL_ENV" > "$CONTROL/environment"\n')
    (project.root / ".git/hooks/pre-commit").chmod(0o755)
    project.run("orch", "all")
    assert (project.control / "environment").read_text().endswith("/lane-1/.venv\n")


def test_after_git_clean_the_next_call_has_its_environment_and_the_copied_files_again(project):
    project.write(".gitignore", ".venv\n.env\n")
    project.write(".env", "MODE=test\n")
    make_venv(project)
    project.configure(worktrees={"copyFiles": [".env"]})
    look = "cp .env seen; python3 -c 'import sys; print(sys.prefix)' >> seen; tick"
    project.task("TP-1", f"if [ $CALL = 1 ]; then git clean -qfdx -e {project.area}; else {look}; fi")
    project.finish()
    assert project.landed("seen").startswith("MODE=test\n") and project.landed("seen").endswith(
        "/lane-1/.venv\n"
    )
