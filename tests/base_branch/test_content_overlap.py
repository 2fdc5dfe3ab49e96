import pytest
from support.project import Project

from taskplane.base_branch.content_overlap import has_work
from taskplane.delivery.waiting_work import find_waiting
from taskplane.git.repository import Repository
from taskplane.settings.workspace.layout import Workspace

pytestmark = pytest.mark.quick

ORCH = "orch/op-20260101T000000"
LINES = "".join(f"{n}\n" for n in range(20))


class Week(Project):
    """An orch branch that no journal knows, made with git alone."""

    def begin(self):
        self.change("Start", {"shared": LINES, "log": "# Log\n", **self.prompts("TP-1", "TP-2")})
        self.git("branch", ORCH)

    def prompts(self, *ids):
        return {f"{self.area}/{id}-job/PROMPT.md": id for id in ids}

    def change(self, message, files, on=None):
        if on:
            self.git("switch", "-q", on)
        for path, text in files.items():
            (self.root / path).unlink() if text is None else self.write(path, text)
        self.commit(message)
        commit = self.git("rev-parse", "HEAD")
        self.git("switch", "-q", "main")
        return commit

    def land(self, id, files):
        done = {f"{self.area}/{id}-job/.DONE": id}
        return self.change(f"Merge {id}: Job\n\nTaskplane-Task: {id}", files | done, ORCH)

    def edit(self, old, new, on=None):
        return {"shared": self.file_on(on or "main", "shared").replace(f"\n{old}\n", f"\n{new}\n")}

    def squash(self, settled=None):
        self.exec("git", "merge", "--squash", ORCH)
        self.change("Squash", settled or {})

    def archive(self, id):
        (self.root / self.area / "archive").mkdir(exist_ok=True)
        self.git("mv", f"{self.area}/{id}-job", f"{self.area}/archive")
        self.commit()

    def reject(self, merge):
        self.git("switch", "-q", ORCH)
        self.git("revert", "-n", merge)
        self.change("Reject\n\nTaskplane-Rejected: TP-2", {})

    @property
    def is_merged(self):
        return has_work(Repository(self.root), "main", self.git("rev-parse", ORCH))

    def waiting(self):
        found = find_waiting(Workspace(self.root))
        return {each.branch: [folder.split("/")[-1] for folder in each.folders] for each in found}


@pytest.fixture
def week(tmp_path):
    week = Week(tmp_path.resolve())
    week.begin()
    week.first = week.land("TP-1", {"one": "1\n", **week.edit(2, "two", ORCH)})
    week.second = week.land("TP-2", {"two": "2\n", **week.edit(15, "fifteen", ORCH)})
    yield week
    week.close()


@pytest.mark.parametrize("way", ["merge", "rebase", "squash"])
def test_a_branch_stays_merged_while_the_base_goes_on(week, way):
    week.change("Meanwhile", week.edit(9, "nine"))
    assert not week.is_merged and week.waiting() == {ORCH: ["TP-1-job", "TP-2-job"]}
    if way == "squash":
        week.squash()
    else:
        week.git(*(["merge", ORCH] if way == "merge" else ["cherry-pick", f"main..{ORCH}"]))
    assert week.is_merged
    week.change("Later", {**week.edit("two", "deux"), "two": None})
    week.archive("TP-1")
    week.git("rm", "-rq", f"{week.area}/TP-2-job")
    week.commit()
    assert week.is_merged and not week.waiting()


def test_it_may_be_merged_task_by_task_in_any_order(week):
    week.git("cherry-pick", week.second)
    week.change("Between", week.edit("fifteen", "quinze"))
    assert not week.is_merged and week.waiting() == {ORCH: ["TP-1-job"]}
    week.git("cherry-pick", week.first)
    assert week.is_merged


def test_a_conflict_may_be_settled_by_keeping_both_sides(week):
    week.land("TP-3", {"log": "# Log\ntheirs\n"})
    week.change("Meanwhile", {"log": "# Log\nours\n"})
    week.squash({"log": "# Log\ntheirs\nours\n"})
    assert week.is_merged


@pytest.mark.parametrize("commit", ["adds", "edits", "undoes lines", "undoes a file", "changes a mode"])
@pytest.mark.parametrize("is_late", [True, False])
def test_a_commit_of_the_operators_counts(week, commit, is_late):
    week.change("Meanwhile", week.edit(9, "nine"))
    if is_late:
        week.squash()
    week.git("switch", "-q", ORCH)
    if commit == "changes a mode":
        (week.root / "shared").chmod(0o755)
    files = {
        "adds": {"mine": ""},
        "edits": week.edit(6, "six", ORCH),
        "undoes lines": week.edit("two", 2, ORCH),
        "undoes a file": {"one": None},
    }
    week.change("Mine", files.get(commit, {}))
    if not is_late:
        week.squash()
    assert week.is_merged != is_late and not week.waiting()


def test_the_marks_without_the_work_are_no_merge(week):
    week.git("checkout", ORCH, "--", week.area, "one", "two")
    week.change("Half", week.edit(2, "two"))
    assert not week.is_merged


def test_a_reverted_squash_waits_again(week):
    week.squash()
    week.git("revert", "--no-edit", "HEAD")
    week.change("Later", week.edit(9, "nine"))
    assert not week.is_merged and week.waiting() == {ORCH: ["TP-1-job", "TP-2-job"]}


@pytest.mark.parametrize("is_late", [True, False])
def test_a_rejection_counts_only_if_the_base_has_the_task(week, is_late):
    if is_late:
        week.squash()
    week.reject(week.second)
    if not is_late:
        assert week.waiting() == {ORCH: ["TP-1-job"]}
        week.git("cherry-pick", week.first)
    assert week.is_merged != is_late


def test_a_folder_that_was_only_carried_counts_once_the_checkout_lacks_it(week):
    week.change("Add the batch's task folders", week.prompts("TP-3"), ORCH)
    week.git("cherry-pick", week.first, week.second)
    assert not week.is_merged
    week.write(f"{week.area}/TP-3-job/PROMPT.md", "Edited since")
    assert week.is_merged


def test_a_task_counts_for_the_branch_on_which_it_landed(week):
    week.git("branch", later := "orch/ann-20260102T000000", ORCH)
    week.change("Merge TP-3", {f"{week.area}/TP-3-job/.DONE": ""}, later)
    week.git("switch", "-q", "--orphan", "orch/unrelated")
    week.change("Other", {"tasks/TP-9-job/.DONE": ""})
    assert week.waiting() == {ORCH: ["TP-1-job", "TP-2-job"], later: ["TP-3-job"]}


def test_a_branch_that_plainly_waits_costs_two_git_calls(week, monkeypatch):
    def git_calls():
        monkeypatch.setenv("GIT_TRACE", str(trace := week.scratch / f"trace-{len(week.branches())}"))
        assert len(week.waiting()) == len(week.branches()) - 1
        return trace.read_text().count("built-in: git")

    with_one = git_calls()
    for n in range(3, 8):
        week.git("branch", branch := f"orch/op-2026010{n}T000000")
        week.change("Merge", {f"{week.area}/TP-{n}-job/.DONE": ""}, branch)
        week.git("update-ref", f"refs/remotes/origin/{branch}", branch)

    assert git_calls() <= with_one + 5 * 2
