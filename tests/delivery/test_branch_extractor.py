import pytest

from taskplane.delivery.branch_extractor import BranchExtractor, changes_between
from taskplane.git.command import git
from taskplane.git.repository import Repository
from taskplane.settings.models.config import Config
from taskplane.util.errors import UserError

pytestmark = pytest.mark.quick

LINES = "".join(f"{n}\n" for n in range(9))


class History:
    """The branch `orch` is checked out."""

    def __init__(self, root):
        self.root, self.repository = root, Repository(root)
        self.git("init", "-qb", "orch")
        self.base = self.commit("Start", {"shared": LINES, "old": LINES * 3})

    def git(self, *arguments):
        return git(self.root, *arguments).line

    def commit(self, message, files):
        for path, text in files.items():
            (file := self.root / path).parent.mkdir(parents=True, exist_ok=True)
            file.unlink() if text is None else file.write_text(text)
        self.git("add", "-A")
        self.git("commit", "-qm", message)
        return self.git("rev-parse", "HEAD")

    def land(self, id, files):
        return self.commit(f"Merge {id}: Job\n\nTaskplane-Task: {id}", files)

    def add_to(self, branch, files):
        self.git("switch", "-q", branch)
        commit = self.commit("Mine", files)
        self.git("switch", "-q", "orch")
        return commit

    def cutter(self, branch, batch="B1"):
        return BranchExtractor(
            self.repository, batch, branch, self.base, self.git("rev-parse", "orch"), Config()
        )

    def cut(self, branch, *below, last=None):
        """It gets the tasks whose IDs begin with its name."""
        changes = changes_between(self.repository, self.base, "orch")
        own = [each for each in changes if each.task_id.startswith(branch)]
        own = [each.within(lambda path: not path.startswith("tasks/")) for each in own]
        return self.cutter(branch).extract(own, [self.repository.commit(each) for each in below], last)

    def changed(self, start, tip):
        return self.repository.changed_paths(*map(self.repository.commit, (start, tip)))

    def text(self, branch, path):
        return self.git("show", f"{branch}:{path}") + "\n"


@pytest.fixture
def history(tmp_path, monkeypatch):
    (tmp_path / "config").write_text("[user]\nname = Test\nemail = test@example.com\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    (root := tmp_path / "repo").mkdir()
    return History(root)


def test_a_piece_has_its_own_lines_alone_and_is_cut_once(history):
    history.land("a-1", {"a": "a", "shared": LINES.replace("0", "A"), "tasks/a-1/.DONE": ""})
    files = {"shared": LINES.replace("0", "A").replace("8", "B"), "old": None, "new [ä]\n*": LINES * 3}
    history.land("b-1", files | {"tasks/b-1/.DONE": ""})
    history.land("c-1", {"tasks/c-1/.DONE": ""})

    piece = history.cut("b")

    assert history.changed(history.base, "b") == ["new [ä]\n*", "old", "shared"]
    assert history.text("b", "shared") == LINES.replace("8", "B")
    assert history.git("log", "--format=%s", "b").splitlines() == ["b-1: Job", "Start"]
    assert (piece.start, piece.remarks) == (history.base, ())
    assert history.cut("b") == piece
    assert history.cut("c") is None and not history.repository.branch_tip("c")
    assert not history.git("status", "--porcelain")


def test_a_piece_holds_all_that_it_builds_on_and_follows_it(history):
    for id in "abc":
        history.land(f"{id}-1", {id: id})
    history.cut("a"), history.cut("b")

    first = history.cut("c", "b", "a")
    assert history.changed(history.base, "c") == ["a", "b", "c"]
    assert history.changed(first.start, "c") == ["c"]
    assert history.cut("c", "b", "a").tip == first.tip

    history.land("a-2", {"a": "again"})
    history.land("c-2", {"c": "again"})
    history.cut("a")
    second = history.cut("c", "b", "a")
    assert all(history.repository.contains("c", each) for each in (first.tip, "a", "b"))
    assert not history.changed("orch", "c") and history.changed(second.start, "c") == ["c"]
    assert history.cutter("c").has_made_all_of("c")


def test_what_does_not_apply_alone_is_copied_and_remarked_on(history):
    history.land("a-1", {"shared": LINES.replace("4", "A"), "old": f"A\n{LINES * 3}"})
    history.land("b-1", {"shared": LINES.replace("4", "AB"), "old": f"A\n{LINES * 3}B\n"})

    (remark,) = history.cut("b").remarks

    assert history.text("b", "shared") == LINES.replace("4", "AB")
    assert history.text("b", "old") == f"{LINES * 3}B\n"
    assert "changes to shared do not apply alone" in remark and history.cut("b").remarks == (remark,)


def test_a_folder_in_the_place_of_a_file_leaves_nothing_odd_behind(history):
    history.land("a-1", {"old": None})
    history.land("b-1", {"old/inner": "b"})
    assert history.cut("b").remarks and not history.changed("orch", "b")


def test_the_operators_commits_stay_and_win_a_conflict(history):
    history.land("a-1", {"a": "one"})
    history.cut("a")
    mine = history.add_to("a", {"mine": "mine"})
    assert history.cut("a").tip == mine and not history.cutter("a").has_made_all_of("a")

    history.land("a-2", {"a": "two"})
    assert history.repository.contains(history.cut("a").tip, mine)
    assert history.changed("orch", "a") == ["mine"]

    mine = history.add_to("a", {"a": "mine"})
    history.land("a-3", {"a": "three"})
    with pytest.raises(UserError, match="conflict with new work in a") as refusal:
        history.cut("a")
    assert history.repository.branch_tip("a") == mine

    history.git("switch", "-q", "a")
    history.git(*refusal.value.hint.split("`")[1].split()[1:], "-Xours", "--no-edit")
    assert history.cut("a").tip == history.git("rev-parse", "HEAD")


def test_a_foreign_or_checked_out_branch_stays_where_it_is(history):
    history.land("a-1", {"a": "one"})
    history.git("branch", "a", history.base)
    with pytest.raises(UserError, match="this run did not make it"):
        history.cut("a")

    history.git("branch", "-D", "a")
    tip = history.cut("a").tip
    with pytest.raises(UserError, match="this run did not make it"):
        history.cutter("a", batch="B2").extract([])

    history.land("a-2", {"a": "two"})
    history.git("switch", "-q", "a")
    with pytest.raises(UserError, match="checked out"):
        history.cut("a")
    assert history.repository.branch_tip("a") == tip


def test_a_deleted_branch_and_a_rewritten_orch_branch_cost_no_history(history):
    history.land("a-1", {"dropped": "one"})
    last = history.cut("a").tip
    history.git("branch", "-D", "a")
    history.git("reset", "-q", "--hard", history.base)
    history.land("a-1", {"a": "two"})

    piece = history.cut("a", last=last)

    assert history.repository.contains("a", last) and not history.changed("orch", "a")
    assert "rewritten" in piece.remarks[0] and history.cut("a") == piece
