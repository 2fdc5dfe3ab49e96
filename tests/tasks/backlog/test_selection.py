"""Areas, targets and the faults that stop a batch."""

import json
from pathlib import Path

import pytest

from taskplane.settings.models.orchestrator import DependencySettings
from taskplane.tasks.backlog.selection import Backlog
from taskplane.util.errors import UserError

pytestmark = pytest.mark.quick

AREAS = {"general": "tasks", "billing": "billing/tasks"}


def add(root: Path, folder: str, *after: str, done: bool = False) -> Path:
    path = root / folder
    path.mkdir(parents=True)
    lines = "".join(f"- {other}\n" for other in after)
    (path / "PROMPT.md").write_text(f"# Work\n## Dependencies\n{lines}")
    if done:
        (path / ".DONE").touch()
    return path


@pytest.fixture
def root(tmp_path: Path) -> Path:
    root = tmp_path / "project"
    add(root, "tasks/TP-1-a", done=True)
    add(root, "tasks/TP-2-b", "TP-1", "TP-0")
    add(root, "tasks/TP-10-c", "tp-2")
    add(root, "tasks/Archive/TP-0-old", done=True)
    add(root, "billing/tasks/BIL-1-d", "general/TP-1")
    return root


def backlog(root: Path) -> Backlog:
    return Backlog(root, AREAS)


def selected(root: Path, *targets: str) -> dict[str, tuple[str, ...]]:
    return {task.id: task.dependencies for task in backlog(root).select(targets, root / "tasks").tasks}


def refusal(root: Path, *targets: str) -> list[str]:
    with pytest.raises(UserError) as caught:
        selected(root, *targets)
    return str(caught.value).splitlines()


def test_the_backlog_lists_finished_tasks_but_not_archives(root: Path) -> None:
    tasks = backlog(root).tasks
    assert [task.id for task in tasks] == ["BIL-1", "TP-1", "TP-2", "TP-10"]
    assert [task.folder for task in tasks if task.done] == ["tasks/TP-1-a"]
    assert backlog(root).warnings == []


def test_a_selection_has_plain_ids_and_keeps_finished_dependencies(root: Path) -> None:
    assert selected(root, "all") == {"BIL-1": ("TP-1",), "TP-2": ("TP-1", "TP-0"), "TP-10": ("TP-2",)}


@pytest.mark.parametrize(
    "target",
    [
        "billing",
        "bil-1",
        "billing/BIL-1",
        "billing/tasks/",
        "../billing/tasks/BIL-1-d",
        "billing/tasks/BIL-1-d/PROMPT.md",
        "{root}/billing/tasks/BIL-1-d",
    ],
)
def test_every_kind_of_target(root: Path, target: str) -> None:
    assert list(selected(root, target.format(root=root), "BIL-1")) == ["BIL-1"]
    assert list(selected(root, target.format(root=root))) == ["BIL-1"]


def test_folders_outside_the_areas_can_be_named(root: Path) -> None:
    add(root, "spikes/SP-1", done=True)
    add(root, "spikes/SP-2", "SP-1", "TP-1")
    assert selected(root, "spikes") == selected(root, "spikes/SP-2") == {"SP-2": ("SP-1", "TP-1")}


def test_bad_targets_are_all_reported(root: Path) -> None:
    outside = add(root.parent, "elsewhere/TP-7")
    (root / "link").symlink_to(outside)
    (root / "empty").mkdir()
    mistyped, *others = refusal(root, "TP-010", str(outside), "link", "empty")
    assert "did you mean TP-10?" in mistyped
    assert ["outside the project" in line for line in others] == [True, True, False]


def test_a_finished_task_is_listed_though_its_prompt_is_a_link(root: Path) -> None:
    prompt = root / "tasks/TP-7/PROMPT.md"
    add(root, "tasks/TP-7", done=True)
    prompt.symlink_to(prompt.rename(root / "kept.md"))
    assert "TP-7" in [task.id for task in backlog(root).tasks]


def test_naming_a_finished_task_warns(root: Path) -> None:
    selection = backlog(root).select(["TP-1", "TP-2", "TP-10"], root, also_done=["TP-2"])
    assert [task.id for task in selection.tasks] == ["TP-10"]
    assert list(map(str, selection.warnings)) == ["TP-1 is already done", "TP-2 is already done"]


def test_every_fault_is_reported_at_once_with_its_place(root: Path) -> None:
    add(root, "tasks/TP-3", "TP-4")
    add(root, "tasks/TP-4", "TP-1", "TP-3")
    add(root, "tasks/TP-5", "TP-5", "TP-002", "BIL-1", "TP-9")
    add(root, "tasks/TP-6-x")
    add(root, "tasks/TP-6-y")
    add(root, "tasks/nameless")
    add(root, "tasks/Archive/TP-9")
    (add(root, "tasks/TP-7") / "PROMPT.md").write_bytes(b"# X\n\xff")

    lines = refusal(root, "general")

    expected = [
        ("TP-3/PROMPT.md:3", "cycle: TP-3 -> TP-4 -> TP-3"),
        ("TP-5/PROMPT.md:3", "cycle: TP-5 -> TP-5"),
        ("TP-5/PROMPT.md:4", "unknown (did you mean TP-2?)"),
        ("TP-5/PROMPT.md:5", "add BIL-1 to the targets"),
        ("TP-5/PROMPT.md:6", "archived but not done"),
        ("TP-6-x/PROMPT.md:1", "duplicate ID TP-6, also in tasks/TP-6-y"),
        ("TP-6-y/PROMPT.md:1", "duplicate ID TP-6, also in tasks/TP-6-x"),
        ("TP-7/PROMPT.md:2", "not UTF-8"),
        ("nameless/PROMPT.md:1", "no task ID"),
    ]
    for line, (place, message) in zip(sorted(lines), expected, strict=True):
        assert line.startswith(f"tasks/{place}: ")
        assert message in line
    assert len(backlog(root).warnings) == len(lines) - 1  # In the whole backlog BIL-1 is not missing.
    assert backlog(root).select(["TP-2"], root).warnings == []


def test_an_area_tells_namesakes_apart(root: Path) -> None:
    add(root, "billing/tasks/TP-2-other")
    add(root, "tasks/TP-3", "billing/TP-2")
    assert "ambiguous" in refusal(root, "TP-10")[0]
    assert "neither done nor selected" in refusal(root, "TP-3", "general/TP-2")[0]
    assert selected(root, "TP-3", "billing/TP-2") == {"TP-2": (), "TP-3": ("TP-2",)}


def test_lookalikes_and_gaps_in_a_range_are_not_dependencies(root: Path) -> None:
    add(root, "tasks/TP-11", "UTF-8 support in the terminal", "BIL-1 must land", "TP-1…TP-10")
    assert selected(root, "all")["TP-11"] == ("BIL-1", "TP-1", "TP-2", "TP-10")
    (warning,) = backlog(root).warnings
    assert "UTF-8" in warning.message


@pytest.mark.parametrize("line", ["**Task:** billing/PAY-1 (cards)", "PAY-1 must land", "PAY-1"])
def test_an_unknown_prefix_is_still_an_unknown_dependency(root: Path, line: str) -> None:
    add(root, "tasks/TP-11", line)
    assert "PAY-1, which is unknown" in refusal(root, "TP-11")[0]


def test_a_mention_warns_only_while_it_could_matter(root: Path) -> None:
    add(root, "tasks/TP-3", "None, though TP-1 and TP-2 are close")
    (warning,) = backlog(root).select(["TP-3"], root).warnings
    assert (warning.file, warning.line) == ("tasks/TP-3/PROMPT.md", 3)
    assert "TP-2" in warning.message
    assert "TP-1" not in warning.message


def test_the_review_level_falls_back_to_the_status_file(root: Path) -> None:
    for folder in ("TP-2-b", "TP-10-c"):
        (root / "tasks" / folder / "STATUS.md").write_text("# S\n**Review Level:** 2\n")
    (root / "tasks/TP-10-c/PROMPT.md").write_text("# Work\n## Review Level: 0\n")
    assert [task.review_level for task in backlog(root).tasks] == [0, 0, 2, 0]


def test_dependencies_json_wins_only_when_asked_to(root: Path) -> None:
    (root / "tasks/dependencies.json").write_text(json.dumps({"tasks": {"TP-10": ["billing/BIL-1"]}}))

    (warning,) = backlog(root).warnings
    assert warning.file == "tasks/dependencies.json"
    assert backlog(root).tasks[-1].dependencies == ("TP-2",)
    assert Backlog(root, AREAS, dependencies=DependencySettings(cache=False)).warnings == []
    winning = Backlog(root, AREAS, dependencies=DependencySettings(source="agent", cache=False))
    assert [task.dependencies for task in winning.tasks[-2:]] == [("TP-1", "TP-0"), ("BIL-1",)]


@pytest.mark.parametrize("text", ["{", "[]", '{"tasks": {"TP-2": 1}}'])
def test_a_broken_dependencies_json_only_warns(root: Path, text: str) -> None:
    (root / "tasks/dependencies.json").write_text(text)
    from_json = Backlog(root, AREAS, dependencies=DependencySettings(source="agent"))
    (warning,) = from_json.select(["all"], root).warnings
    assert warning.file == "tasks/dependencies.json"


def test_folders_that_are_almost_tasks_warn(root: Path) -> None:
    (root / "tasks/TP-3").mkdir()
    (root / "tasks/notes").mkdir()
    warnings = Backlog(root, {**AREAS, "later": "later"}).warnings
    assert [warning.file for warning in warnings] == ["tasks/TP-3", "later"]


def test_a_cycle_longer_than_the_recursion_limit(tmp_path: Path) -> None:
    count = 2000
    for number in range(count):
        add(tmp_path, f"tasks/TP-{number}", f"TP-{(number + 1) % count}")
    (line,) = refusal(tmp_path, "general")
    assert line.count("->") == count
