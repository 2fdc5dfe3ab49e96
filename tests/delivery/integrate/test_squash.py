"""`orch-integrate --squash`, and task areas that git ignores."""

import pytest
from support import gh
from support.hub import Hub

LINES = "".join(f"{n}\n" for n in range(20))
IGNORED = "taskplane-tasks/\n"


def history(project, commits, *where):
    """Each commit's message and files outside the task area, oldest first."""
    found = []
    for commit in project.git(*where, "rev-list", "--reverse", commits).split():
        files = project.git(*where, "diff-tree", "-r", "--name-only", f"{commit}^", commit).split()
        message = project.git(*where, "log", "-1", "--format=%B", commit)
        found.append((message, [file for file in files if not file.startswith(project.area)]))
    return found


def revise(project, id, does):
    project.script(id, f"{does}; tick")
    project.run("orch-revise", id, "Change it")
    project.run("orch-wait")


def done(project):
    return [task["id"] for task in project.json("tasks")["tasks"] if task["done"]]


def test_each_task_is_one_commit_with_its_revisions_on_top_of_a_moved_base(project):
    project.configure(merge={"verify": ["true"]})
    project.write("shared", LINES)
    project.task("TP-1", "sed -i s/^2$/two/ shared; tick; summarize 'Names two. Fixes #3.'")
    project.task("TP-2", "sed -i s/^9$/nine/ shared; work; tick", after=["TP-1"])
    project.task("TP-3", after=["TP-2"])
    project.finish()
    project.run("orch-reject", "TP-3", "No")
    project.script("TP-1", "sed -i s/two/TWO/ shared; touch more; tick; summarize Louder.")
    project.run("orch-revise", "TP-1", "Louder")
    project.run("orch-wait", code=1)
    project.write("shared", LINES.replace("18", "mine"))
    project.commit("Mine")
    base = project.git("rev-parse", "HEAD")

    assert "so the result is verified first" in project.run("orch-integrate", "--squash")

    assert history(project, f"{base}..") == [
        ("Job\n\nNames two. Fixes issue #3.\n\nLouder.\n\nTaskplane-Task: TP-1", ["more", "shared"]),
        ("Job\n\nTaskplane-Task: TP-2", ["out/TP-2", "shared"]),
    ]
    first = LINES.replace("18", "mine").replace("\n2\n", "\nTWO\n")
    assert project.file_on("HEAD^", "shared") == first
    assert (project.root / "shared").read_text() == first.replace("\n9\n", "\nnine\n")
    assert done(project) == ["TP-1", "TP-2"] and not project.git("status", "--porcelain")


def test_the_final_tree_is_the_verified_one_where_a_revision_needs_a_later_task(project):
    project.configure(merge={"verify": ["true"], "squash": True, "commitSubject": "[{id}] {title}"})
    project.commit("Start")
    project.task("TP-1")
    project.task("TP-2", "echo Two >> out/TP-1; tick", after=["TP-1"])
    project.run("orch", "all")  # The task folders are not committed.
    revise(project, "TP-1", "sed -i s/Two/TWO/ out/TP-1")
    project.git(
        "worktree", "add", "-q", fix := project.scratch / "fix", branch := project.state()["orchBranch"]
    )
    (fix / "mine").touch()
    project.git("-C", fix, "add", "mine")
    project.git(
        "-C", fix, "commit", "-qm", "By hand\n\nWith a body.", "--author", "Other <other@example.com>"
    )
    project.git("worktree", "remove", fix)
    tree = project.git("rev-parse", f"{branch}^{{tree}}")

    assert "are in a later commit" in project.run("orch-integrate")

    assert project.git("log", "--format=%an: %s").splitlines() == [
        "Other: By hand",
        "Test: [TP-2] Job",
        "Test: [TP-1] Job",
        "Test: Start",
    ]
    assert project.git("rev-parse", "HEAD^{tree}") == tree and not project.git("status", "--porcelain")


def test_each_commit_keeps_its_files_through_renames(project):
    project.write(".gitignore", IGNORED)
    project.write("old", LINES)
    project.task("TP-1", "seq 100 150 > util; tick")
    project.task("TP-2", "git mv util helpers; tick", after=["TP-1"])
    notes = f"echo Mine > {project.area}/NOTES.md; git add -f {project.area}/NOTES.md"
    project.task("TP-3", f"sed -i s/^3$/three/ old; {notes}; tick", after=["TP-2"])
    project.finish()
    project.git("mv", "old", "new")
    project.commit("Rename")

    project.run("orch-integrate", "--squash")

    commits = [(message.split()[-1], files) for message, files in history(project, "HEAD~3..")]
    assert commits == [("TP-1", ["util"]), ("TP-2", ["helpers", "util"]), ("TP-3", ["new"])]
    assert not project.git("ls-files", project.area)


@pytest.mark.parametrize("has_own_commit", [False, True])
def test_synced_commits_stay_as_they_are(project, has_own_commit):
    project.write("shared", LINES)
    project.task("TP-1", "sed -i s/^2$/two/ shared; tick")
    hub = Hub(project)
    project.run("orch", "all")
    hub.change("main", "sed -i s/^17$/theirs/ shared")
    project.git("fetch", "-q")
    project.run("orch-sync", "origin/main")
    if has_own_commit:
        project.write("mine", "")
        project.commit("Mine")

    project.run("orch-integrate", "--squash")

    assert project.git("rev-list", "main..origin/main") == ""
    assert bool(project.git("rev-list", "--merges", "main")) == has_own_commit
    patch = project.git("show", "-U0", "HEAD")
    assert "+two" in patch and "theirs" not in patch


def test_an_ignored_task_that_the_base_has_is_not_rejected_in_vain(project):
    project.write(".gitignore", IGNORED)
    project.task("TP-1")
    project.task("TP-2")
    project.task("TP-3")
    project.finish()
    project.git("checkout", project.state()["orchBranch"], "--", "out/TP-1", "out/TP-2")
    project.run("orch-reject", "TP-2", "No")
    project.commit("Squash two pull requests")

    assert "main has the work of TP-1 already" in project.run("orch-reject", "TP-1", "No", code=2)
    assert "has the rejected work of TP-2" in project.run("orch-integrate", code=1)


def test_the_revision_of_an_earlier_batch_is_not_left_behind_unsaid(project):
    project.task("TP-1")
    project.task("TP-2", after=["TP-1"])
    project.commit()
    project.run("orch", "TP-1")
    first = project.state()["orchBranch"]
    project.run("orch", "TP-2")
    revise(project, "TP-1", "touch more")

    assert f"run `taskplane orch-integrate {first}`" in project.run("orch-integrate", "--squash")

    project.run("orch-integrate", "--squash", first)
    assert [files for _, files in history(project, "HEAD~3..")] == [["out/TP-1"], ["out/TP-2"], ["more"]]


def test_a_batch_that_was_built_on_a_squashed_one_brings_only_its_own_tasks(project):
    project.configure(merge={"squash": True})
    project.task("TP-1")
    project.task("TP-2", "echo Two >> out/TP-1; tick", after=["TP-1"])
    project.commit()
    project.run("orch", "TP-1")
    first = project.state()["orchBranch"]
    project.run("orch", "TP-2")

    project.run("orch-integrate", first)
    project.run("orch-integrate")

    assert [message.split()[-1] for message, _ in history(project, "HEAD~2..")] == ["TP-1", "TP-2"]
    assert project.git("rev-list", "--count", "HEAD") == "3" and project.branches() == ["main"]


@pytest.mark.parametrize("flags", [(), ("--merge",), ("--staged",)], ids=["plain", "merge", "staged"])
def test_an_ignored_task_area_stays_out_of_git_and_gets_its_records(project, flags):
    project.write(".gitignore", IGNORED)
    project.write(f"{project.area}/CONTEXT.md", "# Notes\n")
    project.task("TP-1")
    project.task("TP-2", "test -e out/TP-1; work; tick", after=["TP-1"])
    project.commit()
    project.run("orch", "TP-1")
    project.write(f"{project.area}/CONTEXT.md", "# My notes\n")

    project.run("orch-integrate", *flags)

    project.commit()
    assert project.area not in project.git("log", "--name-only", "--format=", "-m")
    assert "Complete" in (project.root / project.area / "TP-1-job/STATUS.md").read_text()
    assert (project.root / project.area / "CONTEXT.md").read_text() == "# My notes\n"
    project.run("orch", "all")
    assert project.calls() == ["TP-1", "TP-2"]


def test_automatic_integration_squashes_too(project):
    project.configure(merge={"verify": ["true"], "squash": True}, lanes={"integration": "auto"})
    project.task("TP-1")

    project.finish()

    assert project.git("log", "--format=%s").splitlines() == ["Job", "Change"] and done(project) == ["TP-1"]


def test_a_squashed_pull_request_follows_a_revision_and_never_drops_anothers_commit(project):
    project.configure(merge={"squash": True})
    project.write(".gitignore", IGNORED)
    project.task("TP-1")
    project.task("TP-2", after=["TP-1"])
    hub = Hub(project)
    project.run("orch", "all")
    branch, remote = project.state()["orchBranch"], ("-C", hub.bare)
    project.run("orch-integrate", "--pr")
    pushed = hub.git("rev-parse", branch)
    project.run("orch-integrate", "--pr")
    revise(project, "TP-1", "touch more")
    assert hub.git("rev-parse", branch) == pushed

    project.run("orch-integrate", "--pr")

    assert [files for _, files in history(project, f"main..{branch}", *remote)] == [
        ["more", "out/TP-1"],
        ["out/TP-2"],
    ]
    assert len(gh.requests(project.control)) == 1 and project.area not in hub.git(
        "log", "--name-only", branch
    )
    hub.change(branch, "touch theirs")
    theirs = hub.git("rev-parse", branch)
    assert "orch-sync" in project.run("orch-integrate", "--pr", code=1)
    project.run("orch-sync", f"origin/{branch}")
    project.run("orch-integrate", "--pr")
    assert hub.git("rev-parse", branch) == theirs
    revise(project, "TP-2", "touch last")
    project.run("orch-integrate", "--pr")
    assert hub.git("rev-parse", f"{branch}^") == theirs and "last" in hub.git(
        "ls-tree", "--name-only", branch
    )

    project.git("pull", "-q", "--ff-only", "origin", branch)  # As when the pull request is merged.
    assert "There is no pending task" not in project.run("orch", "all") and len(project.calls()) == 4
    project.run("orch-integrate")
    assert done(project) == ["TP-1", "TP-2"]


@pytest.mark.parametrize("ignored", ["", IGNORED], ids=["tracked", "ignored"])
def test_each_tasks_pull_request_has_one_commit(project, ignored):
    project.write(".gitignore", ignored)
    project.task("TP-1", "work; tick; summarize First.")
    project.task("TP-2", after=["TP-1"])
    hub = Hub(project)
    project.run("orch", "all")
    hub.propose("--squash")
    revise(project, "TP-1", "touch more")

    hub.propose("--squash")

    first, second = (request["headRefName"] for request in gh.requests(project.control))
    commits = history(project, f"main..{second}", "-C", hub.bare)
    assert [files for _, files in commits] == [["more", "out/TP-1"], ["out/TP-2"]]
    assert commits[0][0].startswith("Job\n\nFirst.") and hub.git("rev-parse", f"{second}^") == hub.git(
        "rev-parse", first
    )
    assert (project.area in hub.git("diff", "--name-only", "main", second)) != bool(ignored)
    assert "opened" not in (again := hub.propose("--squash")) and "updated" not in again
