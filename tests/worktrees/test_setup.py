import shutil

import pytest


def note(what):
    return f'echo "{what} ${{PWD##*/}}" >> "$CONTROL/notes"'


def notes(project, worktree):
    lines = (project.control / "notes").read_text().splitlines()
    return [line.removesuffix(f" {worktree}") for line in lines if line.endswith(worktree)]


def landed_files(project):
    paths = project.git("log", "--name-only", "--format=", f"main..{project.state()['orchBranch']}").split()
    return {path for path in paths if not path.startswith("taskplane-tasks/")}


@pytest.mark.real_exec
def test_lanes_and_the_verification_tree_are_provisioned_alike_and_none_of_it_is_committed(project):
    project.write(".gitignore", ".env\nlocal/\ndeps/\nsecret\n")
    project.write(".worktreeinclude", "\ufeff# Ours\r\n.env\r\nloose\r\n")
    project.write("tracked", "original\n")
    ready = "test -f .env -a -f local/a/key -a -f unignored -a -L deps"
    ready += " -a -f deps/lib -a -f built -a ! -e secret -a ! -e loose"
    worktrees = {
        "copyFiles": ["local/", "/unignored"],
        "linkFiles": ["dep*"],
        "setup": ["touch built; echo changed > tracked"],
    }
    project.configure(worktrees=worktrees, merge={"verify": [ready]})
    project.task("TP-1", f"{ready}; work; echo spoilt > .env; git add -A; git commit -qm Mine; tick")
    project.task("TP-2", f"{ready}; grep -q mine .env; work; tick", after=["TP-1"])
    project.commit()
    for path in (".env", "local/a/key", "unignored", "deps/lib", "secret", "loose"):
        project.write(path, "mine")
    before = project.checkout()

    project.run("orch", "all")

    assert project.state()["verified"] and not project.state()["baseFailures"]
    assert landed_files(project) == {"out/TP-1", "out/TP-2"}
    assert project.checkout() == before
    assert project.branches() == ["main", project.state()["orchBranch"]]


def test_setup_runs_again_only_when_a_lock_file_changes_and_the_other_commands_each_time(project):
    worktrees = {name: [note(name)] for name in ("setup", "beforeTask", "beforeVerify", "teardown")}
    project.configure(worktrees={**worktrees, "lockFiles": ["pins"]}, merge={"verify": ["true"]})
    project.task("TP-1")
    project.task("TP-2", "mkdir sub; echo 1 > sub/pins; tick", after=["TP-1"])
    project.task("TP-3", after=["TP-2"])
    project.finish()
    assert notes(project, "lane-1") == [
        "setup",
        "beforeTask",
        "beforeTask",
        "setup",
        "beforeTask",
        "teardown",
    ]
    assert notes(project, "merge") == [
        "setup",
        "beforeVerify",
        "beforeVerify",
        "setup",
        "beforeVerify",
        "beforeVerify",
        "teardown",
    ]


def test_pre_warm_is_setup(project):
    project.program("npm", note("npm $1"))
    project.write("package-lock.json", "{}")
    project.configure(
        preWarm={"autoDetect": True, "commands": {"a": note("once"), "b": note("each")}, "always": ["b"]}
    )
    project.task("TP-1")
    project.task("TP-2", after=["TP-1"])
    project.finish()
    assert notes(project, "lane-1") == ["npm ci", "once", "each", "each"]


def test_a_failed_setup_starts_no_agent_and_runs_again_on_retry(project):
    setup = [f'{note("setup")}; touch half; test -e "$CONTROL/mended" || {{ echo No network; exit 1; }}']
    project.configure(worktrees={"setup": setup}, failure={"maxRetries": 1})
    project.task("TP-1")
    assert "No network" in project.finish(code=1)
    assert (project.calls(), notes(project, "lane-1")) == ([], ["setup", "setup"])

    (project.control / "mended").touch()
    project.run("orch-retry", "TP-1")
    project.run("orch-wait")
    assert landed_files(project) == {"out/TP-1"}


def test_each_worktree_runs_a_server_on_its_own_port_until_teardown(project):
    python = "python3 -c \"import os, socket, time; at = ('127.0.0.1', int(os.environ['TASKPLANE_PORT'])); "
    listen = f"{python}server = socket.create_server(at); open('up', 'w'); time.sleep(600)\""
    reach = f'{python}socket.create_connection(at)"'
    worktrees = {
        "setup": [f"{listen} & until [ -e up ]; do sleep 0.05; done"],
        "teardown": [f'{reach} && echo "$TASKPLANE_SLOT $TASKPLANE_PORT" >> "$CONTROL/slots"'],
    }
    project.configure(worktrees=worktrees, merge={"verify": [reach]})
    for id in ("TP-1", "TP-2"):
        project.task(id, f"{reach}; touch {id}-$CALL; [ $CALL = 1 ] || tick")
    project.finish()
    slots, ports = zip(*map(str.split, (project.control / "slots").read_text().splitlines()), strict=True)
    assert len({*slots}) == len({*ports}) == 3
    project.assert_tidy()


def test_a_failed_teardown_is_reported_and_the_worktree_still_goes(project):
    project.configure(worktrees={"teardown": ["echo Database busy; false"]})
    project.task("TP-1")
    assert "Database busy" in project.finish()
    project.assert_tidy()


@pytest.mark.parametrize("initialised", [True, False])
def test_submodules_are_checked_out_and_work_in_them_outlives_the_lane(project, initialised):
    project.git("config", "--global", "protocol.file.allow", "always")
    project.exec(
        "sh",
        "-c",
        "git init -q lib; cd lib; echo 1 > code; git add .; git commit -qm Start",
        cwd=project.scratch,
    )
    project.git("submodule", "add", "-q", str(project.scratch / "lib"), "vendor/lib")
    project.configure(merge={"verify": ["test -f vendor/lib/code"]}, failure={"maxRetries": 0})
    project.task("TP-1", "if [ $CALL = 1 ]; then echo 2 >> vendor/lib/code; exit 1; fi; tick")
    project.task("TP-2", "cp vendor/lib/code seen; tick", after=["TP-1"])
    project.commit()
    if not initialised:
        project.git("submodule", "deinit", "-f", "vendor/lib")
    project.run("orch", "all", code=1)
    project.assert_tidy()

    project.run("orch-retry", "TP-1")
    project.run("orch-wait")

    assert project.landed("seen") == "1\n2\n" and project.state()["verified"]
    if initialised:
        project.run("orch-integrate")
        project.git("submodule", "update", "-q")
        assert (project.root / "vendor/lib/code").read_text() == "1\n2\n"


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
@pytest.mark.parametrize("storage", ["", "large-files"], ids=["usual storage", "lfs.storage"])
def test_large_files_are_real_in_every_worktree_and_pointers_in_git(project, storage):
    project.git("lfs", "install")
    if storage:
        project.git("config", "lfs.storage", str(project.scratch / storage))
    project.git("lfs", "track", "*.bin")
    project.write("old.bin", "old data")
    project.configure(merge={"verify": ["grep -q 'old data' old.bin"]})
    project.task("TP-1", "sed s/old/new/ old.bin > new.bin; tick")
    project.finish()
    assert project.state()["verified"] and "oid sha256:" in project.landed("new.bin")
    project.run("orch-integrate")
    assert (project.root / "new.bin").read_text() == "new data"


def test_a_missing_large_file_filter_is_named_before_anything_is_made(project):
    project.write("assets/.gitattributes", "*.bin filter=lfs diff=lfs\n")
    project.task("TP-1")
    assert "lfs filter" in project.finish(code=2)
    assert project.branches() == ["main"]


def test_a_failing_filter_is_named_and_leaves_no_half_made_worktree(project):
    project.write(".gitattributes", "data filter=vault\n")
    project.write("data", "x")
    project.task("TP-1")
    project.commit()
    for key, value in (("clean", "cat"), ("smudge", "false"), ("required", "true")):
        project.git("config", f"filter.vault.{key}", value)
    assert "filter vault" in project.run("orch", "all", code=1)
    assert project.calls() == []
    project.assert_tidy()


def hook(project, script, path=".git/hooks/pre-commit"):
    project.commit()
    project.write(path, f"#!/bin/sh\n{script}\n")
    (project.root / path).chmod(0o755)


def test_a_hook_may_use_another_repository_as_it_does_in_the_checkout(project):
    project.task("TP-1")
    other = 'git init -q "$CONTROL/other"; git -C "$CONTROL/other" commit -q --allow-empty -m "By the hook"'
    hook(project, other)
    project.run("orch", "all")
    assert "By the hook" in project.git("-C", project.control / "other", "log", "--format=%s")
    assert "By the hook" not in project.git("log", "--all", "--format=%s")


def test_a_rejecting_hook_is_shown_to_the_worker_and_never_bypassed_unasked(project):
    project.configure(failure={"maxRetries": 1})
    project.task("TP-1", "work; tick")
    hook(project, "git diff --cached --name-only | grep -q out/ && echo Lint says no && exit 1; exit 0")
    assert "Lint says no" in project.run("orch", "all", code=1)
    assert "Lint says no" in project.prompt("TP-1", call=2)
    assert project.saved("TP-1", "out/TP-1") and not project.landed("out/TP-1")

    project.configure(worktrees={"skipHooks": True})
    project.run("orch-retry", "TP-1")
    project.run("orch-wait")


def test_a_hook_that_hangs_is_ended_and_the_work_is_kept(project):
    project.configure(merge={"timeoutMinutes": 0.03})
    project.task("TP-1")
    hook(project, "sleep 600")
    assert "no answer" in project.run("orch", "all", code=1)
    assert project.saved("TP-1", "out/TP-1")
    project.assert_tidy()


def sign_with(project, script):
    project.commit()
    project.program("signer", script)
    project.git("config", "commit.gpgSign", "true")
    project.git("config", "gpg.program", "signer")


SIGN = r"""cat > /dev/null; printf '\n[GNUPG:] SIG_CREATED \n' >&2
printf -- '-----BEGIN PGP SIGNATURE-----\n\nx\n-----END PGP SIGNATURE-----\n'"""


@pytest.mark.parametrize("signer", ["exit 1", "read passphrase < /dev/tty"])
def test_a_signer_that_fails_or_prompts_is_warned_of_and_the_work_is_kept(project, signer):
    project.task("TP-1")
    sign_with(project, signer)
    output = project.run("orch", "all", code=1)
    assert "warning: no task can land" in output and "skipSigning" in project.about("TP-1")["exitReason"]
    assert project.saved("TP-1", "out/TP-1") and project.calls() == ["TP-1"]

    project.configure(worktrees={"skipSigning": True})
    project.run("orch-retry", "TP-1")
    project.run("orch-wait")


def test_a_merge_that_fails_without_a_conflict_is_tried_a_few_times_and_then_alone(project):
    project.task("TP-1")
    refuse = (
        'if grep -q "^Merge TP" && [ ! -e "$CONTROL/unlocked" ]; then echo >> "$CONTROL/tries"; exit 1; fi'
    )
    sign_with(project, f"{refuse}\n{SIGN}")
    assert "signing a commit failed" in project.run("orch", "all", code=3)
    assert (project.control / "tries").read_text() == "\n" * 3

    (project.control / "unlocked").touch()
    project.run("orch-retry", "TP-1")
    project.run("orch-wait")

    assert project.calls() == ["TP-1"]
    commits = project.git("rev-list", f"main..{project.state()['orchBranch']}").split()
    assert len(commits) == 2 and all(
        "gpgsig" in project.git("cat-file", "commit", commit) for commit in commits
    )


def test_many_lanes_start_at_once_whatever_git_is_set_to_show_or_track(project):
    settings = {
        "branch.autoSetupMerge": "always",
        "color.ui": "always",
        "diff.relative": "true",
        "log.showSignature": "true",
        "diff.external": "false",
        "merge.ff": "only",
    }
    for key, value in settings.items():
        project.git("config", key, value)
    ids = [f"TP-{n}" for n in range(8)]
    for id in ids:
        project.task(id, f"echo {id} >> CHANGELOG.md; touch 'é \"{id}\"'; hold; tick")
    config = (project.root / ".git/config").read_text()
    project.start(*ids, options=["--lanes", "8"])
    assert (project.root / ".git/config").read_text() == config
    project.release(*ids)
    project.run("orch-wait")
    assert sorted(project.landed("CHANGELOG.md").split()) == ids
    assert not project.git("stash", "list")


def test_a_workers_file_in_a_folder_that_setup_filled_is_committed(project):
    project.configure(worktrees={"setup": ["mkdir -p lib; cd lib; touch $(seq 201)"]})
    project.task("TP-1", "touch lib/mine; git add -A; git commit -qm Mine; tick")
    project.finish()
    assert landed_files(project) == {"lib/mine"}
    assert "`git add -f`: lib/1," in project.prompt("TP-1")


def test_a_worktree_that_cannot_be_removed_is_reported(project):
    project.without_sandbox()
    # No permission stops root, so the folder is one that cannot be removed whole: a link to it.
    project.configure(worktrees={"teardown": ['mv "$PWD" "$CONTROL/moved"; ln -s "$CONTROL/moved" "$PWD"']})
    project.task("TP-1")
    assert "lane-1 could not be removed" in project.finish()


def test_hooks_that_only_the_checkout_has_run_in_lanes(project):
    project.configure(failure={"maxRetries": 0})
    project.write(".gitignore", ".husky/_\n")
    project.task("TP-1")
    hook(project, "echo Lint says no; exit 1", ".husky/_/pre-commit")
    project.git("config", "core.hooksPath", ".husky/_")
    assert "Lint says no" in project.run("orch", "all", code=1)


def test_neither_a_message_rule_nor_a_hooks_background_job_stops_a_good_worker(project):
    project.task("TP-1", "work; git add -A; git commit -qm 'feat: good'; tick")
    project.task("TP-2", "work; tick", after=["TP-1"])
    rule = """grep -E '^(feat|chore.TP-2.):' "$1" >> "$CONTROL/accepted" """
    hook(project, f"sleep 600 & {rule}", ".git/hooks/commit-msg")
    project.run("orch", "all")
    accepted = (project.control / "accepted").read_text()
    assert "feat: good" in accepted and "chore(TP-2):" in accepted
    assert len(project.calls()) == 2
    project.assert_tidy()
