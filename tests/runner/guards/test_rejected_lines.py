"""Which results of a rejection still hold the rejected task's change."""

import pytest

from taskplane.core.events import TaskRejected, TaskRemoval
from taskplane.git.command import git
from taskplane.git.merge import MergedTree
from taskplane.git.repository import Repository
from taskplane.runner.guards.rejected_lines import find_leftovers

pytestmark = pytest.mark.quick


@pytest.fixture(autouse=True)
def _identity(monkeypatch):
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.com")


def leftovers(root, before, rejected, later, result, *, trailer="Task: B", later_work=None):
    """Each version is the text of `app.py` with `|` for a newline, or a dict of files."""
    repository = Repository(root)
    git(root, "init", "-q")

    def commit(files, *parents, message="Work"):
        files = {"app.py": files} if isinstance(files, str) else files
        blobs = {path: repository.store_text(text.replace("|", "\n") + "\n") for path, text in files.items()}
        listing = "".join(f"100644 blob {blob}\t{path}\n" for path, blob in blobs.items())
        return repository.commit_tree(git(root, "mktree", stdin=listing).line, parents, message, sign=False)

    start = commit(before)
    merge = commit(rejected, start, commit(rejected, start), message="Merge\n\nTaskplane-Task: A")
    if trailer:
        work = commit(later_work, start) if later_work else commit(later, merge)
        ours = commit(later, merge, work, message=f"Merge\n\nTaskplane-{trailer}")
    else:
        ours = commit(later, merge)
    undo = commit(before, merge)
    removal = TaskRemoval(merges={".": merge}, undo={".": undo}, redo={})
    errand = TaskRejected(id="reject-A", task_id="A", reason="No", removals={"A": removal})
    merged = MergedTree(commit(result), ("app.py",) if isinstance(later, str) else tuple(later))
    return [each.describe(".") for each in find_leftovers(repository, ".", errand, ours, undo, merged)]


def notes(*versions):
    return [{"NEWS.md": text} for text in versions]


@pytest.mark.parametrize(
    "versions",
    [
        pytest.param(("s", "s|a", "s|a|b", "s|b"), id="taken out"),
        pytest.param(("s", "s|a|log()", "s|a|log()|b|log()", "s|b|log()"), id="added again later"),
        pytest.param(("s", "s|a {|} else {|}", "s|a {|} else {|b|}", "s|} else {|b|}"), id="trivial lines"),
        pytest.param(("s", "import os|s|a", "import os|s|a|os.b", "import os|s|os.b"), id="a needed import"),
        pytest.param(notes("s", "s|## New|- a", "s|## New|- a|- b", "s|## New|- b"), id="a needed heading"),
        pytest.param(("f(x)", "f(x, a)", "f(x, a, b)", "f(x, b)"), id="edited since"),
        pytest.param(("x = 1", "x = 2", "x = 3", "x = 3"), id="replaced since"),
        pytest.param(("s|old()|t", "s|t", "s|b|t", "s|renamed()|b|t"), id="back in another form"),
        pytest.param(("r|s|old|t|u", "r|s|t|u", "r|u", "r|u"), id="its place is gone"),
    ],
)
def test_an_honest_resolution_passes(tmp_path, versions):
    assert leftovers(tmp_path, *versions) == []


@pytest.mark.parametrize(
    ("versions", "words"),
    [
        (("s", "s|a", "s|a|b", "s|a|b"), "kept 1 line that A added, in app.py"),
        (("s", "s|a|key|c", "s|a|key|c|b", "s|    key|b"), "kept 1 line"),
        (("s", "s|a", "s|a|b", {"app.py": "s|b", "other.py": "a"}), "in other.py"),
        (("s", "s|a", {"new.py": "s|a|b"}, {"new.py": "s|a|b"}), "in new.py"),
        (("s", "s|log()", "s|log()|b|log()", "s|log()|b|log()"), "kept 1 line"),
        (("s", "import os|s", "import os|b|s", "import os|b|s"), "kept 1 line"),
        (("s|check()|t", "s|t", "s|b|t", "s|b|t"), "did not put back 1 line that A removed from app.py"),
        (("s|x = 1", "s|x = 2", "s|x = 2|b", "s|b"), "did not put back 1 line"),
    ],
)
def test_what_is_left_of_the_task_is_named(tmp_path, versions, words):
    (found,) = leftovers(tmp_path, *versions)
    assert words in found


def test_a_change_that_a_concurrent_task_made_too_may_stay(tmp_path):
    assert not leftovers(
        tmp_path, "s|old|t", "s|t|both|a", "s|t|both|a|b", "s|t|both|b", later_work="s|t|both|b"
    )


def test_a_squash_of_the_task_that_a_sync_brought_excuses_nothing(tmp_path):
    assert leftovers(tmp_path, "s", "s|a", "s|a|b", "s|a|b", trailer="Sync: 1", later_work="s|a|b")


def test_a_line_that_the_operator_moved_by_hand_may_stay(tmp_path):
    assert not leftovers(tmp_path, "s|t|u", "s|t|u|a", "a|s|t|u", "a|s|t|u", trailer=None)
