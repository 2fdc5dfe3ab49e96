"""What is written reads back, and `new` and `tasks` as a user runs them."""

import json
from pathlib import Path

import pytest
import typer
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from typer.testing import CliRunner, Result

from taskplane.cli.commands import new as authoring
from taskplane.cli.commands import tasks as commands
from taskplane.tasks.authoring.folders import clean_title, render_prompt
from taskplane.tasks.parse.prompt import read_prompt
from taskplane.tasks.status_file.progress import prepare_status, read_progress, tick_step
from taskplane.tasks.task import Step, Task
from taskplane.util.errors import UserError

pytestmark = pytest.mark.quick

MARKUP = [
    "#",
    "*",
    "**",
    "`",
    "```",
    "~~~",
    "-",
    ":",
    "|",
    " ",
    "\n",
    "<!--",
    "-->",
    "---",
    "[ ]",
    "(a)",
    "é",
]
PHRASES = [
    "TP-5",
    "Step 2:",
    "## Dependencies",
    "### Step 7: x",
    "**Size:** L",
    "Depends on:",
    "None",
    "word",
]
prose = st.text() | st.lists(st.sampled_from(MARKUP + PHRASES), max_size=12).map("".join)
lines = prose.map(clean_title).filter(bool)
scripts = st.lists(lines, min_size=1, max_size=3).map("\n".join)


@st.composite
def tasks(draw: st.DrawFn) -> Task:
    paths = st.from_regex(r"[a-z_]{1,5}(/[a-z_*]{1,5}){0,2}(\.py|/)?", fullmatch=True)
    ids = st.from_regex(r"(TP|US-FB|A1)-[0-9]{3}", fullmatch=True)
    steps = [
        Step(
            number=number,
            name=draw(lines),
            items=tuple(draw(st.lists(lines, max_size=3))),
            scripts=tuple(draw(st.lists(scripts, max_size=2))),
        )
        for number in draw(st.lists(st.integers(0, 30), min_size=1, max_size=3, unique=True))
    ]
    return Task(
        id="TP-1",
        title=draw(lines),
        folder="tasks/TP-1-x",
        size=draw(st.sampled_from("SML")),
        review_level=draw(st.integers(0, 3)),
        dependencies=tuple(draw(st.lists(ids, max_size=3, unique=True))),
        file_scope=tuple(draw(st.lists(paths, max_size=3, unique=True))),
        steps=tuple(steps),
        agent=draw(st.sampled_from([None, "shell", "My-Agent_2"])),
    )


@seed(1)
@settings(max_examples=300, deadline=None, database=None)
@given(tasks(), prose)
def test_a_written_task_reads_back_and_can_be_finished(task: Task, mission: str) -> None:
    assert read_prompt(render_prompt(task, mission), task.folder).task == task

    status = prepare_status(None, task, "2026-01-02")
    for index, step in enumerate(task.steps):
        assert read_progress(status, task.steps).unfinished == task.steps[index:]
        status = tick_step(status, step, task.steps)
    assert read_progress(status, task.steps).unfinished == ()


@pytest.fixture
def area(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("PI_CODING_AGENT_DIR", raising=False)
    return tmp_path / "taskplane-tasks"


def run(*arguments: str) -> Result:
    app = typer.Typer()
    app.command()(commands.tasks)
    app.command()(authoring.new)
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_new_tasks_are_listed_as_they_were_made(area: Path) -> None:
    assert "No tasks yet" in run("tasks").stdout
    first = json.loads(run("new", "導入", "--json").stdout)
    options = [
        "--size",
        "s",
        "--after",
        "tp-001",
        "--scope",
        "./a b/c.py",
        "--scope",
        "src",
        "--agent",
        "shell",
    ]
    second = json.loads(run("new", 'Fix "a/../b"\n## Steps', *options, "--json").stdout)

    assert json.loads(run("tasks", "--json").stdout) == {
        "tasks": [first, second],
        "waiting": [],
        "warnings": [],
    }
    assert sorted(path.name for path in area.iterdir()) == ["TP-001", "TP-002-fix-a-b-steps"]
    assert second["title"] == 'Fix "a/../b" ## Steps'
    assert (second["size"], second["dependencies"]) == ("S", ["TP-001"])
    assert second["fileScope"] == ["a b/c.py", "src"]
    assert "(after TP-001)" in run("tasks").stdout


@pytest.mark.parametrize(("counter", "made", "following"), [("003", "008", "009"), ("020", "020", "021")])
def test_the_next_id_passes_archives_and_the_counter(
    area: Path, counter: str, made: str, following: str
) -> None:
    (area / "archive/TP-007-old").mkdir(parents=True)
    (area / "CONTEXT.md").write_text(f"# Area\n**Next Task ID:** TP-{counter}\nMore.\n")

    assert json.loads(run("new", "Work", "--json").stdout)["id"] == f"TP-{made}"
    assert (area / "CONTEXT.md").read_text() == f"# Area\n**Next Task ID:** TP-{following}\nMore.\n"


@pytest.mark.parametrize(
    "arguments",
    [
        [" \n"],
        ["Work", "--size", "XL"],
        ["Work", "--area", "other"],
        ["Work", "--after", "TP-404"],
        ["Work", "--agent", "two words"],
        ["Work", "--scope", "a`b"],
        ["Work", "--template", "essay"],
        ["Work", "--category", "hard"],
        ["Work", "--role", "nobody"],
    ],
)
def test_a_bad_request_makes_nothing(area: Path, arguments: list[str]) -> None:
    with pytest.raises(UserError):
        run("new", *arguments)
    assert not area.exists()


SECTIONS = [
    "TASK",
    "EXPECTED OUTCOME",
    "CONTEXT",
    "MUST DO",
    "MUST NOT DO",
    "REQUIRED SKILLS",
    "REQUIRED TOOLS",
]


@pytest.mark.parametrize(
    ("template", "closing", "box"),
    [
        ("exploration", [], "Check each file and line that it cites"),
        ("Implementation", ["VERIFICATION CHECKLIST"], "The project's checks pass"),
    ],
)
def test_a_template_has_its_sections_and_reads_back(
    area: Path, template: str, closing: list[str], box: str
) -> None:
    first = json.loads(run("new", "First", "--json").stdout)
    options = ["--template", template, "--after", "TP-001", "--scope", "a.py"]
    made = json.loads(run("new", "Export invoices", *options, "--json").stdout)

    text = (area.parent / made["folder"] / "PROMPT.md").read_text()
    headings = [line[3:] for line in text.splitlines() if line.startswith("## ") and line.isupper()]
    assert headings == SECTIONS + closing
    assert json.loads(run("tasks", "--json").stdout) == {
        "tasks": [first, made],
        "waiting": [],
        "warnings": [],
    }
    task = read_prompt(text, made["folder"]).task
    assert box in task.steps[-1].items
    assert task.detected is None  # A template's own words choose no category.


def test_a_new_task_states_its_role_and_category(area: Path) -> None:
    (area.parent / ".pi/agents").mkdir(parents=True)
    (area.parent / ".pi/agents/db-expert.md").write_text("Mind the locks.\n")
    run("new", "Work", "--role", "DB_Expert", "--category", "Visual Engineering")

    prompt = (area / "TP-001-work/PROMPT.md").read_text()
    assert "**Role:** db-expert\n**Category:** visual-engineering\n" in prompt


def test_a_linked_context_file_stays_a_link(area: Path) -> None:
    area.mkdir(exist_ok=True)
    (shared := area.parent / "shared.md").write_text("**Next Task ID:** TP-005\n")
    (area / "CONTEXT.md").symlink_to(shared)

    run("new", "Work")

    assert (area / "CONTEXT.md").is_symlink() and "TP-006" in shared.read_text()
