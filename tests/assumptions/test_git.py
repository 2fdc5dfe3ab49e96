"""What `taskplane.git` takes for granted, in each kind of repository and whatever a user has configured."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from taskplane.core.ref_names import RefNames
from taskplane.git import transfer
from taskplane.git.changes import changes_since, differs_from, is_clean_at
from taskplane.git.checkout import Checkout, LocalFiles
from taskplane.git.command import GitError, git
from taskplane.git.commits import CommitPolicy, commit_all, commit_before_rescue, make_rescue_commit
from taskplane.git.comparison import Comparison
from taskplane.git.conflicts import merge_heads, open_conflicts
from taskplane.git.diffs import FileStat, file_at, numstat
from taskplane.git.edits import edits_in
from taskplane.git.merge import merge_trees
from taskplane.git.new_commits import NewCommits
from taskplane.git.private_repo.worktree import remove_if_empty
from taskplane.git.repository import Repository
from taskplane.git.status import WorktreeStatus, read_status
from taskplane.sandbox.sandbox import Sandbox
from taskplane.worktrees.run_paths import private_worktree

pytestmark = pytest.mark.quick

NAME = 'größe "1" [a].txt'
NO_HOOKS = CommitPolicy(hooks=False, seconds=60, bookkeeping=(), variables={})
KINDS = {"usual": "--template=", "sha256": "--object-format=sha256", "reftable": "--ref-format=reftable"}
TASTES = {
    "color.ui": "always",
    "core.abbrev": "5",
    "diff.autoRefreshIndex": "false",
    "diff.external": "false",
    "diff.mnemonicPrefix": "true",
    "diff.noprefix": "true",
    "diff.renames": "copies",
    "grep.patternType": "fixed",
    "log.decorate": "full",
    "log.showSignature": "true",
    "merge.conflictStyle": "zdiff3",
    "merge.ff": "false",
    "safe.bareRepository": "explicit",
    "status.branch": "true",
    "status.showUntrackedFiles": "no",
    "worktree.useRelativePaths": "true",
}


@pytest.fixture(params=KINDS)
def repository(request, tmp_path, home):
    with (home / ".gitconfig").open("a") as config:
        for key, value in TASTES.items():
            config.write("[{}]\n{} = {}\n".format(*key.split("."), value))
    (root := tmp_path.resolve() / "project").mkdir()
    if git(root, "init", "-qb", "main", KINDS[request.param], accept=(0, 129)).code:
        pytest.skip(f"this git makes no {request.param} repositories")
    (root / NAME).write_text("top\n")
    git(root, "add", "-A")
    git(root, "commit", "-qm", "Start")
    return Repository(root)


@pytest.fixture
def lane(repository):
    return lane_at(repository, repository.root.parent / "lanes/lane-1")


def lane_at(repository, path):
    worktree = private_worktree(repository, path, "slot", RefNames("op", "batch"))
    worktree.start(repository.commit("main"), Sandbox(), "task/lane-1")
    return worktree


def commit(lane, parent, files):
    lane.reset(parent, "task/lane-1")
    for name, text in files.items():
        (lane.path / name).write_text(text)
    commit_all(lane, "Work\n\nTask: TP-1\n", (), NO_HOOKS)
    lane.repository.publish({"refs/heads/task/lane-1": lane.head()})
    return lane.head()


def test_history_reads_the_same(repository, lane):
    start = lane.head()
    tip = commit(lane, start, {NAME: "top\nmore\n"})

    assert repository.changed_paths(start, tip) == [NAME]
    assert repository.commits_with_trailer("Task", f"{start}..{tip}") == [(tip, "TP-1")]
    assert repository.messages(f"{start}..{tip}") == {tip: "Work\n\nTask: TP-1\n"}
    assert numstat(repository, start, tip) == [FileStat(NAME, None, (1, 0))]
    (edit,) = edits_in(repository, f"{start}..{tip}", "-E", "--grep=^W.rk$")[NAME]
    assert edit.after.object_id == repository.blobs(tip)[NAME]
    patch = Comparison.between(repository, start, tip).patch([NAME], 3, 1000).decode()
    assert [file.lines for file in Comparison.between(repository, start, tip).files([])] == [(1, 0)]
    assert patch.startswith('diff --git "a/größe') and patch.endswith("\n top\n+more\n")
    assert repository.may_have_branch("task/lane-1")
    assert repository.checkout_of("main") == repository.root
    assert repository.contains(
        transfer.import_bundle(repository, transfer.create_bundle(repository, "refs/p", [tip], [])), tip
    )


def test_a_worktree_shows_what_has_changed_and_nothing_else(repository, lane):
    start = lane.head()
    os.utime(lane.path / NAME, (0, 0))
    assert changes_since(lane, start) == {}
    assert is_clean_at(lane, start) and not differs_from(lane, start, ())

    (lane.path / "néw").write_text("new\n")
    assert changes_since(lane, start) == {"néw": "A"}
    assert not is_clean_at(lane, start)
    assert read_status(lane) == WorktreeStatus(untracked=["néw"])
    assert commit_before_rescue(lane.repository, make_rescue_commit(lane, "Unfinished", ())) == start

    assert lane.head_ref() == "refs/heads/task/lane-1"
    lane.reset(start)
    assert not lane.head_ref()


def test_a_commit_that_no_branch_has_is_found_in_the_reflog(repository, lane):
    start = lane.head()
    lane.git("commit", "--allow-empty", "-qm", "Abandoned")
    abandoned = lane.head()
    lane.git("reset", "-q", "--hard", start)

    assert NewCommits.find(lane.repository, [start]).heads == [abandoned]
    assert not repository.resolve(abandoned)


def test_a_lane_has_the_users_settings_whatever_characters_are_in_them(repository):
    settings = {"alias.odd": '!echo "a\\b" # c;\n\td ', 'url.x "y\\.z.insteadof': "größe", "core.editor": ""}
    for key, value in settings.items():
        git(repository.root, "config", key, value)

    lane = lane_at(repository, repository.root.parent / "lanes/lane-1")

    assert {key: lane.git("config", key).line for key in settings} == settings


def test_a_lane_can_push_nowhere(repository, tmp_path):
    git(tmp_path, "clone", "-q", "--bare", str(repository.root), "remote.git")
    git(repository.root, "remote", "add", "origin", "short:remote.git")
    for key in ("insteadOf", "pushInsteadOf"):
        git(repository.root, "config", "--global", f"url.{tmp_path}/.{key}", "short:")
    lane = lane_at(repository, repository.root.parent / "lanes/lane-1")
    lane.git("remote", "add", "other", str(tmp_path / "remote.git"))

    for target in ("origin", "other", str(repository.root), str(tmp_path / "remote.git")):
        assert (
            "lanes-cannot-push" in lane.git("push", target, "HEAD:refs/heads/new", accept=(128,)).error_text
        )
    lane.git("fetch", "-q", "origin")
    assert lane.repository.resolve("origin/main") == repository.commit("main")


def test_a_lane_knows_the_remotes_default_branch(repository):
    repository.set_ref("refs/remotes/origin/main", "main")
    git(repository.root, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/main")

    lane = lane_at(repository, repository.root.parent / "lanes/lane-1")

    assert lane.git("rev-parse", "--abbrev-ref", "origin/HEAD").line == "origin/main"


def test_conflicts_are_found_in_memory_and_in_a_worktree(repository, lane):
    start = lane.head()
    theirs, ours = (commit(lane, start, {NAME: f"top\n{side}\n"}) for side in ("theirs", "ours"))

    assert merge_trees(lane.path, ours, theirs).conflicts == (NAME,)
    union = merge_trees(lane.path, ours, theirs, ["*.txt"])
    assert file_at(lane.repository, union.tree, NAME) == b"top\nours\ntheirs\n"
    with pytest.raises(GitError, match="cannot merge"):
        merge_trees(lane.path, ours, "no-such-ref")

    lane.git("merge", theirs, accept=(1,))
    assert merge_heads(lane) == [theirs] and open_conflicts(lane) == read_status(lane).unmerged == [NAME]
    (lane.path / NAME).write_text("settled\n")
    assert open_conflicts(lane) == []


def test_the_checkout_moves_only_when_it_is_idle(repository, lane):
    start, checkout = lane.head(), Checkout(repository)
    rival, tip = (commit(lane, start, {NAME: text}) for text in ("rival\n", "tip\n"))
    checkout.check_idle()
    checkout.advance(start, tip, LocalFiles((), ()), commit=True)
    assert repository.commit("main") == tip

    git(repository.root, "cherry-pick", rival, accept=(1,))
    git(repository.root, "add", "-A")
    assert checkout.edited_paths() == {NAME}
    with pytest.raises(GitError, match="under way"):
        checkout.check_idle()


def test_a_branch_moves_only_from_where_it_was_thought_to_be(repository, lane):
    start = lane.head()
    tip = commit(lane, start, {"new": ""})
    repository.move_branch("orch/a", start, None)
    for wrong in (None, tip):
        with pytest.raises(GitError):
            repository.move_branch("orch/a", tip, wrong)
    repository.move_branch("orch/a", tip, start)
    assert repository.branch_tip("orch/a") == tip


def test_lanes_move_their_refs_at_once(repository):
    """A reftable has one lock for all refs. The hook holds it for longer than git would wait."""
    (hook := repository.common_dir / "hooks/reference-transaction").parent.mkdir(exist_ok=True)
    hook.write_text('#!/bin/sh\n[ "$1" != prepared ] || sleep 0.2\n')
    hook.chmod(0o755)
    refs, tip = [f"refs/taskplane/{number}" for number in range(3)], repository.commit("main")

    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda ref: repository.set_ref(ref, tip), refs))

    assert repository.refs("refs/taskplane") == refs


def test_the_locks_of_a_killed_git_do_not_block_the_next_reset(repository, lane):
    start = lane.head()
    for name in ("index.lock", "HEAD.lock"):
        (lane.git_dir / name).touch()

    lane.reset(start)

    assert is_clean_at(lane, start) and not lane.locks()


def test_a_lane_whose_folder_is_gone_is_made_again(repository, lane):
    shutil.rmtree(lane.path)

    lane_at(repository, lane.path)

    assert Repository(lane.path).current_branch() == "task/lane-1" and (lane.path / NAME).exists()


def test_a_worktree_behind_a_link_is_removed(repository, tmp_path):
    (tmp_path / "disk").mkdir()
    (repository.root / ".worktrees").symlink_to(tmp_path / "disk")

    lane_at(repository, repository.root / ".worktrees/batch/lane-1").remove()
    remove_if_empty(repository.root / ".worktrees/batch")

    assert not [*(tmp_path / "disk").iterdir(), *repository.refs("refs/taskplane")]
    assert not any(repository.common_dir.glob("taskplane/*"))


def test_no_hook_runs_where_hooks_are_off(repository, tmp_path):
    """In a newer git, one may stand in the config."""
    (hook := repository.common_dir / "hooks/pre-commit").parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\ntouch '{tmp_path}/ran'\n")
    hook.chmod(0o755)
    if "hook.<event>.enabled" in git(repository.root, "help", "--config").stdout:
        git(repository.root, "config", "hook.mine.command", str(hook))
        for event in ("pre-commit", "commit-msg", "post-checkout"):
            git(repository.root, "config", "--add", "hook.mine.event", event)

    lane = lane_at(repository, repository.root.parent / "lanes/lane-1")
    commit(lane, lane.head(), {"new": ""})

    assert not (tmp_path / "ran").exists()


def test_what_a_calling_git_exports_is_not_obeyed(repository, monkeypatch):
    monkeypatch.setenv("GIT_DIR", "/nowhere")
    monkeypatch.setenv("GIT_LITERAL_PATHSPECS", "1")

    assert file_at(repository, "main", NAME) == b"top\n"


def test_the_lock_that_a_killed_git_leaves_in_a_reftable_does_not_keep_work_from_being_saved(
    repository, lane
):
    if not (tables := repository.root / ".git/reftable").exists():
        pytest.skip("its refs are files")
    (tables / "tables.list.lock").touch()
    os.utime(tables / "tables.list.lock", (0, 0))

    assert commit(lane, lane.head(), {"new": ""}) == repository.branch_tip("task/lane-1")


def test_the_reftable_lock_of_a_git_that_still_runs_stays(repository):
    if not (lock := repository.root / ".git/reftable/tables.list.lock").parent.exists():
        pytest.skip("its refs are files")
    command = ["git", "-C", repository.root, "update-ref", "--stdin"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as slow:
        print("start\ncreate refs/heads/slow HEAD\nprepare", file=slow.stdin, flush=True)
        assert [slow.stdout.readline() for _ in range(2)] == ["start: ok\n", "prepare: ok\n"]
        os.utime(lock, (0, 0))

        repository.drop_ref_locks([])

        assert lock.exists()


def test_a_time_limit_of_months_is_waited_for(home):
    assert git(home, "version", seconds=1e9).line.startswith("git version")
