"""What a worker leaves is repaired, or goes back to it with the reason."""

import shutil

import pytest
from support.project import steps

SECRET = "dummy-0000-not-a-real-secret"
COMMIT = "git add -A; git commit -qm Work"
# The lane's branch and `side` then conflict in `settings`.
DIVERGE = """git switch -qc side; echo theirs > settings; git commit -qm Side settings; git switch -q -
             echo ours > settings; git commit -qm Mine settings; set +e"""


def calls(first, then="tick"):
    return f"if [ $CALL = 1 ]; then {first}\nelse {then}\nfi"


def land_first_then_release_second(project):
    project.start("TP-1", "TP-2")
    project.release("TP-1")
    project.await_status("TP-1", "succeeded")
    project.release("TP-2")


def history(project, *options):
    return project.git("log", "-m", *options, f"main..{project.state()['orchBranch']}")


def kept(project, path):
    """Whether a ref other than the orch branch has the file in its history."""
    return bool(
        project.git(
            "log", "--all", "--full-history", "--oneline", "--not", project.state()["orchBranch"], "--", path
        )
    )


@pytest.mark.parametrize(
    "operation",
    [
        "git merge side",
        "git cherry-pick side",
        "git rebase side",
        "git format-patch -1 --stdout side | git am -3",
        "echo last > settings; git commit -qam Last; git revert HEAD~1",
        f"git merge side; {COMMIT}",
    ],
)
def test_a_conflict_that_is_left_open_goes_back_to_the_worker(project, operation):
    project.write("settings", "start\n")
    resolve = "echo settled > settings; git add settings; git commit -qm Settled; tick"
    project.task("TP-1", calls(f"{DIVERGE}; {operation}; tick", resolve))
    project.finish()
    assert project.landed("settings") == "settled\n" and project.calls() == ["TP-1"] * 2
    assert "in settings" in project.prompt("TP-1", call=2)


def test_a_worker_that_leaves_its_markers_fails_after_a_few_calls(project):
    project.configure(failure={"maxRetries": 0})
    project.task("TP-1", "printf '<<<<<<< ours\\na\\n=======\\n' > settings; tick")
    assert "conflict markers were left in settings" in " ".join(project.finish(code=1).split())
    assert project.calls() == ["TP-1"] * 3 and project.saved("TP-1", "settings")


def test_markers_that_a_file_had_or_is_declared_to_have_and_a_headings_underline_land(project):
    project.write("old.txt", "<<<<<<< ours\n")
    new = "echo 'new.txt conflict-marker-size=32' > .gitattributes; cp old.txt new.txt; echo . >> new.txt"
    project.task("TP-1", f"echo more >> old.txt; {new}; printf 'Credits\\n=======\\n' > a.rst; tick")
    project.finish()
    assert project.calls() == ["TP-1"] and project.landed("new.txt")


def test_a_rebase_that_was_resolved_but_not_continued_is_finished(project):
    project.write("settings", "start\n")
    project.task("TP-1", f"{DIVERGE}; git rebase side; echo settled > settings; {COMMIT}; work; tick")
    project.finish()
    assert project.landed("settings") == "settled\n" and project.landed("out/TP-1")
    assert project.calls() == ["TP-1"]


def test_after_a_crash_in_a_rebase_the_next_worker_has_all_commits(project):
    project.write("settings", "start\n")
    project.task(
        "TP-1", calls(f"{DIVERGE}; work; {COMMIT}; git rebase side; exit 1", "test -f out/TP-1; tick")
    )
    project.finish()
    assert project.landed("settings") == "ours\n" and "`git rebase`" in project.prompt("TP-1", call=2)


@pytest.mark.parametrize(
    ("mistake", "call_count"),
    [
        (f"{COMMIT}; git reset -q --soft main; git commit -qm Whole", 1),
        ("git add -A; git commit -q --amend --no-edit", 1),
        (f"{COMMIT}; git switch -qc idea", 1),
        (f"{COMMIT}; git bisect start HEAD HEAD~2", 2),
        (f"{COMMIT}; git merge -q --no-edit main", 2),
        (f"{COMMIT}; git merge -q --no-edit main; git reset -q --soft HEAD~2", 2),
        (f"{COMMIT}; git rebase -q main", 2),
        (f"{COMMIT}; git switch -q main", 2),
    ],
)
def test_only_the_tasks_own_changes_land_wherever_it_moves_its_branch(project, mistake, call_count):
    project.write("notes", "one\n\n\n\ntwo\n")
    project.task("TP-1", "hold; work; tick")
    project.task("TP-2", calls(f"work; echo three >> notes; tick; {mistake}"), after=["TP-1"])
    project.start("TP-1")
    project.write("notes", "the user's\n\n\n\ntwo\n")
    project.write("urgent", "the user's\n")
    project.commit("Urgent")
    project.release("TP-1")

    project.run("orch-wait")

    orch = project.state()["orchBranch"]
    changed = project.git("diff", "--name-only", f"{orch}^", orch).split()
    assert [path for path in changed if "TP-2-job" not in path] == ["notes", "out/TP-2"]
    assert project.landed("notes") == "one\n\n\n\ntwo\nthree\n"
    assert "Urgent" not in project.git("log", "--format=%s", orch)
    assert project.calls().count("TP-2") <= call_count


def test_a_worker_may_rebase_its_earlier_work_onto_what_has_landed(project):
    project.write("settings", "start\n")
    project.task("TP-1", "hold; echo theirs > settings; tick")
    rebase = """git rebase "$(git branch --list --format='%(refname)' 'orch/*')" || true
                echo both > settings; git add settings; GIT_EDITOR=true git rebase --continue; tick"""
    project.task(
        "TP-2", calls(f"tick; echo ours > settings; {COMMIT}; hold; exit 1", f"git stash -q; {rebase}")
    )
    land_first_then_release_second(project)
    project.run("orch-wait")
    assert project.landed("settings") == "both\n" and not project.calls("merger")


@pytest.mark.parametrize(
    "hide",
    [
        "git stash -qu -- out",
        "git stash -qu -- out; touch a; git stash -qu -- a; git stash apply",
        f"git switch -qc idea; {COMMIT}; git switch -q -",
    ],
)
def test_a_worker_is_asked_once_about_work_that_it_left_in_the_stash_or_on_a_branch(project, hide):
    project.task("TP-1", calls(f"work; {hide}; touch other; tick"))
    project.finish()
    assert project.calls() == ["TP-1"] * 2 and "do not land" in project.prompt("TP-1", call=2)
    assert kept(project, "out/TP-1") and not project.landed("out/TP-1")


def test_the_records_of_a_landed_task_stay_even_if_the_scope_names_them(project):
    project.task("TP-1")
    project.task("TP-2", f"work; rm -r {project.area}/TP-1-job; tick", after=["TP-1"], scope=[project.area])
    project.finish()
    assert all(
        project.landed(f"{project.area}/TP-1-job/{name}") for name in (".DONE", "PROMPT.md", "STATUS.md")
    )


def test_a_merger_cannot_bring_in_a_secret_or_another_branch(project):
    project.pass_secrets(DEPLOY_TOKEN=SECRET)
    project.write("settings", "start\n")
    for id in ("TP-1", "TP-2"):
        project.task(id, f"echo {id} > settings; hold; tick")
    leak = f'echo "$DEPLOY_TOKEN" > settings; {COMMIT}; echo both > settings; {COMMIT}'
    project.script("TP-2", f"{leak}; git merge -q --no-edit spare", "merger")
    project.commit()
    project.git("switch", "-qc", "spare")
    project.write("draft", "the user's\n")
    project.commit()
    project.git("switch", "-q", "main")
    land_first_then_release_second(project)

    project.run("orch-wait")

    assert project.landed("settings") == "both\n" and not project.landed("draft")
    assert SECRET not in history(project, "-p")


@pytest.mark.parametrize("then", ["true", COMMIT, "touch old.txt"])
def test_a_file_that_git_calls_modified_from_the_start_is_not_the_workers_change(project, then):
    project.write("old.txt", "committed with\r\nCRLF\r\n")
    project.write("edited.txt", "this too\r\n")
    project.task("TP-1", f"echo more >> edited.txt; tick; {then}", header="## Review Level: 2")
    project.script("TP-1", "verdict APPROVE", "reviewer")
    project.commit()
    project.write(".gitattributes", "*.txt text\n")
    project.git("add", ".gitattributes")
    project.git("commit", "-qm", "Normalise from now on")
    project.run("orch", "all")
    assert "old.txt" not in history(project, "--name-only")
    assert project.landed("edited.txt") == "this too\nmore\n"


def test_ignored_files_land_if_the_scope_names_them_and_are_saved_if_they_look_like_source(project):
    project.write(".gitignore", "lib/\nbuild/\nnode_modules/\n*.log\n*.pyc\n")
    files = "web/lib/api.js app/lib/a.py app/lib/a.pyc app/build/b.py node_modules/x/c.js run.log .cache/a.md"
    write = f'for file in {files}; do mkdir -p "$(dirname $file)"; echo text > $file; done'
    project.task(
        "TP-1", f"{write}; echo '*' > .cache/.gitignore; tick", scope=["web/lib/api.js", "app/lib/", "app/**"]
    )

    output = project.finish()

    assert [path for path in files.split() if project.landed(path)] == ["web/lib/api.js", "app/lib/a.py"]
    assert [path for path in files.split() if kept(project, path)] == ["app/build/b.py"]
    assert "app/build/b.py" in output


def test_files_that_a_committing_worker_leaves_outside_its_scope_are_saved_and_do_not_land(project):
    leave = "echo debug > debug.txt; echo late > out/late"
    project.task("TP-1", f"work; {COMMIT}; {leave}; tick", scope=["out/"])
    project.task("TP-2", "work; echo needed > helper.txt; tick", scope=["out/TP-2"])
    output = project.finish()
    assert "debug.txt" in output and kept(project, "debug.txt") and not project.landed("debug.txt")
    assert project.landed("out/late") and project.landed("helper.txt")


def test_a_file_of_a_step_that_is_under_way_is_not_taken_for_scratch(project):
    first = f"work; tick_one; {COMMIT}; echo half > helper.txt"
    project.task("TP-1", calls(first, "test -f helper.txt; tick"), scope=["out/"], steps=steps("A", "B"))
    project.finish()
    assert project.landed("helper.txt")


@pytest.mark.parametrize("then", ["true", COMMIT])
def test_neither_a_nested_repository_nor_a_worktree_lands_as_a_gitlink(project, then):
    repository = "git init -q tool; echo code > tool/main; git -C tool add .; git -C tool commit -qm Tool"
    project.task(
        "TP-1", calls(f"{repository}; git worktree add -q copy; echo idea > copy/idea; {then}; tick")
    )
    project.finish()
    assert "160000" not in history(project, "--raw") and project.landed("tool/main") == "code\n"
    assert "copy" not in history(project, "--name-only") and kept(project, "idea")


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        ("head -c 20000 /dev/zero > bad", "larger than 0.01 MiB"),
        ('echo "$DEPLOY_TOKEN" > bad', "secret was found in bad:1"),
        ("cut -d= -f2 .env > bad", "secret was found in bad:1"),
        (f"echo ghp_{'a1' * 18} > bad", "secret was found in bad:1"),
    ],
)
@pytest.mark.parametrize("then", ["tick", f"{COMMIT}; exit 1"])
def test_a_large_file_or_a_secret_goes_back_and_stays_out_of_the_history(project, make, reason, then):
    project.pass_secrets(DEPLOY_TOKEN=SECRET)
    project.write(".gitignore", ".env\n")
    project.write(".env", "DB_PASSWORD=dummy-from-a-file\n")
    project.configure(worktrees={"maxFileMiB": 0.01, "copyFiles": [".env"]})
    project.task("TP-1", calls(f"work; {make}; {then}", f"rm bad; tick; {COMMIT}"))
    project.finish()
    assert reason in project.prompt("TP-1", call=2) and project.landed("out/TP-1")
    assert "bad" not in history(project, "--name-only", "--format=").split()


def test_a_secret_that_was_committed_and_removed_again_costs_no_call(project):
    project.pass_secrets(DEPLOY_TOKEN=SECRET)
    remove = 'git rm -q token; git commit -qm "Remove $DEPLOY_TOKEN"'
    project.task("TP-1", f'work; echo "$DEPLOY_TOKEN" > token; {COMMIT}; {remove}; tick')
    project.finish()
    assert project.calls() == ["TP-1"] and SECRET not in history(project, "-p")


def test_a_secret_in_a_submodule_goes_back_too(project):
    project.pass_secrets(DEPLOY_TOKEN=SECRET)
    project.git("init", "-q", "../lib")
    project.git("-C", "../lib", "commit", "-qm", "Start", "--allow-empty")
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(project.scratch / "lib"))
    project.task("TP-1", calls('echo "$DEPLOY_TOKEN" > lib/token; tick', "echo none > lib/token"))
    project.finish()
    landed = project.git("rev-parse", f"{project.state()['orchBranch']}:lib")
    assert "+none" in (patches := project.git("-C", "lib", "log", "-p", landed)) and SECRET not in patches


def test_a_saved_branch_that_the_user_may_land_has_no_refused_attempt_in_its_history(project):
    project.pass_secrets(DEPLOY_TOKEN=SECRET)
    project.configure(failure={"maxRetries": 1})
    project.task("TP-1", calls('work; echo "$DEPLOY_TOKEN" > token; exit 1', "rm token; exit 1"))
    project.finish(code=1)
    assert SECRET not in project.git("log", "-p", "-m", project.about("TP-1")["partialProgressBranch"])
    assert kept(project, "token")


def test_what_the_repository_has_already_is_neither_a_new_secret_nor_a_new_large_file(project):
    project.pass_secrets(DEPLOY_TOKEN=SECRET)
    project.configure(worktrees={"maxFileMiB": 0.01})
    project.write("example", SECRET)
    for name in ("data", "moved"):
        project.write(name, name * 5000)
    project.task("TP-1", f"cp example copy; git mv moved renamed; echo . >> data; {COMMIT}; tick")
    project.finish()
    assert project.calls() == ["TP-1"] and "Work" in history(project, "--format=%s")


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_a_large_file_that_lfs_takes_lands(project):
    project.git("lfs", "install")
    project.git("lfs", "track", "*.bin")
    project.configure(worktrees={"maxFileMiB": 0.01})
    project.task("TP-1", "head -c 20000 /dev/zero > data.bin; tick")
    project.finish()
    assert "size 20000" in project.landed("data.bin")


@pytest.mark.parametrize("mistake", ["echo '!.env' > .gitignore", "git add -f .env shared", "rm .gitignore"])
def test_copied_and_linked_files_are_never_committed(project, mistake):
    project.write(".gitignore", ".env\nshared\n")
    project.write(".env", f"DB_PASSWORD={SECRET}\n")
    project.write("shared/file", "text")
    project.configure(worktrees={"copyFiles": [".env"], "linkFiles": ["shared"]})
    project.task("TP-1", f"work; {mistake}; {COMMIT}; tick", scope=[".env", "out/"])
    project.finish()
    assert not {".env", "shared"} & {*history(project, "--name-only").split()}
    assert SECRET not in project.git("log", "--all", "-p") and project.calls() == ["TP-1"]


def test_the_secrets_of_a_copied_env_file_are_redacted_in_a_checks_output_and_its_other_values_are_not(
    project,
):
    project.write(".gitignore", ".env\n")
    project.write(".env", f'\ufeffexport DB_PASSWORD="{SECRET}" # Mine\r\nAUTH_PROVIDER=keycloak\r\n')
    check = "[ ! -e out ] || { cat .env; exit 1; }"
    project.configure(worktrees={"copyFiles": [".env"]}, merge={"verify": [check]}, failure={"maxRetries": 0})
    project.task("TP-1")
    shown = project.finish(code=1) + project.run("report") + project.run("events", "--json")
    records = [file.read_bytes() for file in (project.root / ".pi").rglob("*") if file.is_file()]
    assert "keycloak" in shown and SECRET not in shown
    assert not any(SECRET.encode() in record for record in records)


def test_the_next_attempt_hears_of_a_stash_that_a_kill_left_behind(project):
    project.task("TP-1", calls("work; tick; git stash -qu -- out; hold", "work"))
    project.start("TP-1")
    project.power_cut()
    project.run("orch-resume")
    assert "Changes were left in the stash" in project.prompt("TP-1", call=2)


def test_a_careful_workers_habits_cost_no_call_and_leave_no_note(project):
    project.write(".gitignore", ".env\nbuild/\ncoverage.json\nlocal.json\n")
    project.write(".env", "TOKEN_TTL_MS=86400000\nCACHE_KEY_PREFIX=sessions\n")
    project.write("src/a.py", "code\n")
    project.configure(worktrees={"copyFiles": [".env"]})
    habits = [
        "echo 86400000 sessions sk-learn-pipeline-with-standard-scaler-and-pca > src/b.py",
        "git stash -qu; git stash apply -q",
        f"{COMMIT}; git branch backup; echo other > src/b.py; git commit -qa --amend --no-edit",
        "echo 86400000 sessions sk-learn-pipeline-with-standard-scaler-and-pca > src/c.py",
        "mkdir build; cp -r src build/lib; rm build/lib/[bc].py; echo {} > coverage.json",
    ]
    project.task("TP-1", "; ".join([*habits, "tick"]))
    project.finish()
    assert project.calls() == ["TP-1"] and not project.about("TP-1")["remarks"]


def test_a_scope_names_ignored_files_of_any_kind_but_not_one_that_the_task_stops_tracking(project):
    project.write(".gitignore", "lib/\n*.log\n")
    project.write("db.json", "{}")
    untrack = "git rm -q --cached db.json; echo db.json >> .gitignore; echo local > db.json"
    write = "mkdir -p web/lib fixtures; touch web/lib/icon.png web/lib/run.log fixtures/one.log"
    project.task("TP-1", f"{untrack}; {write}; tick", scope=["db.json", "web/lib/", "fixtures/*.log"])
    project.finish()
    paths = ("db.json", "web/lib/icon.png", "web/lib/run.log", "fixtures/one.log")
    assert [path for path in paths if project.landed(path) is not None] == [
        "web/lib/icon.png",
        "fixtures/one.log",
    ]


@pytest.mark.parametrize(
    "slip", ["mv util.py helpers.py", "echo 'import helpers' > util.py; touch helpers.py"]
)
def test_a_worker_is_asked_about_an_uncommitted_file_that_its_commit_needs(project, slip):
    project.write("util.py", "code\n")
    take_back = (
        """git checkout "$(sed -n 's/.*git checkout \\([0-9a-f]*\\) .*/\\1/p' "$PROMPT")" -- helpers.py"""
    )
    project.task("TP-1", calls(f"{slip}; git commit -qam Change; tick", take_back), scope=["util.py"])
    project.finish()
    assert project.landed("helpers.py") is not None


def test_a_merge_tools_backup_neither_lands_nor_holds_up_the_work(project):
    project.write("settings", "start\n")
    resolve = "cp settings settings.orig; echo settled > settings; git add settings"
    project.task("TP-1", f"{DIVERGE}; git merge side; {resolve}; tick")
    project.finish()
    assert project.calls() == ["TP-1"] and not project.landed("settings.orig")


def test_a_fetched_pull_request_does_not_land_with_the_task(project):
    project.task("TP-1", calls('work; git pull -q --no-rebase --no-edit "$CONTROL/../fork" main; tick'))
    project.commit()
    project.git("clone", "-q", ".", "../fork")
    (project.scratch / "fork/foreign").write_text("a stranger's\n")
    project.git("-C", "../fork", "add", "foreign")
    project.git("-C", "../fork", "commit", "-qm", "Foreign")
    project.run("orch", "all")
    assert project.landed("out/TP-1") and not project.landed("foreign")


def test_a_conflict_in_a_submodule_goes_back_to_the_worker(project):
    project.git("init", "-q", "../lib")
    (project.scratch / "lib/settings").write_text("start\n")
    project.git("-C", "../lib", "add", "settings")
    project.git("-C", "../lib", "commit", "-qm", "Start")
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(project.scratch / "lib"))
    resolve = "echo settled > lib/settings; git -C lib add settings"
    project.task("TP-1", calls(f"tick; cd lib; {DIVERGE}; git merge side; true", resolve))
    project.finish()
    landed = project.git("rev-parse", f"{project.state()['orchBranch']}:lib")
    assert project.git("-C", "lib", "show", f"{landed}:settings") == "settled"


def test_neither_a_renamed_copy_nor_what_setup_installed_lands_when_gitignore_goes(project):
    project.write(".gitignore", "local.conf\nmodules/\n")
    project.write("local.conf", "a private file that looks harmless\n")
    project.configure(worktrees={"copyFiles": ["local.conf"], "setup": ["mkdir -p modules; touch modules/a"]})
    project.task("TP-1", calls(f"rm .gitignore; mv local.conf old.conf; {COMMIT}; tick", "rm old.conf"))
    project.finish()
    assert not {"local.conf", "old.conf", "modules/a"} & {*history(project, "--name-only").split()}


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_a_secret_in_a_file_that_lfs_takes_goes_back(project):
    project.pass_secrets(DEPLOY_TOKEN=SECRET)
    project.git("lfs", "install")
    project.git("lfs", "track", "*.bin")
    project.task("TP-1", calls(f'work; echo "$DEPLOY_TOKEN" > data.bin; {COMMIT}; tick', "rm data.bin"))
    project.finish()
    assert "data.bin" not in history(project, "--name-only")


def test_a_commit_that_a_later_call_abandons_is_kept(project):
    project.task("TP-1", calls(f"touch first; {COMMIT}", "git reset -q main; rm first; work; tick"))
    project.finish()
    assert kept(project, "first") and not project.landed("first")
