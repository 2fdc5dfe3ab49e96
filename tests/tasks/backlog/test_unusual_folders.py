"""Task folders that are oddly named, too large, or lead elsewhere, as `tasks` and `orch-plan` take them."""

import os
import unicodedata

import pytest
from support import fixtures

from taskplane.tasks.backlog import reading

pytestmark = pytest.mark.quick
project = fixtures.in_process_project

FOLDER = "taskplane-tasks/TP-1-a"


def refusal(project):
    result = project.run("orch-plan", "all")
    assert result.code == 2
    return result.err


def test_names_with_decomposed_accents_are_the_same_names(project):
    area, folder, role = (unicodedata.normalize("NFD", name) for name in ("été", "TP-1-café", "réviseur"))
    project.configure({"taskRunner": {"taskAreas": {area: {"path": "задачи", "prefix": "TP"}}}})
    project.write(f".pi/agents/{role}.md", "Read twice.")
    project.write(f"задачи/{folder}/PROMPT.md", "**Role:** Réviseur\n")

    for target in ("ÉTÉ", "задачи/TP-1-café"):
        (task,) = project.run("orch-plan", target, "--json").json["tasks"]
        assert (task["title"], task["folder"]) == ("café", f"задачи/{folder}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param("a" * 500_001, ": 500,001 characters, and the limit is 500,000", id="length"),
        pytest.param("## A\n" * 2001, ": 2,001 headings, and the limit is 2,000", id="headings"),
        pytest.param("## Steps\n" + "1. A\n" * 501, ": 501 steps, and the limit is 500", id="steps"),
        pytest.param("## Needs\n" + "- TP-1000..1999\n" * 51, ":52: more than 50,000 task IDs", id="ranges"),
    ],
)
def test_a_prompt_beyond_a_limit_is_refused(project, text, message):
    project.write(f"{FOLDER}/PROMPT.md", text)

    assert f"{FOLDER}/PROMPT.md{message}" in refusal(project)


def test_an_area_beyond_the_limit_is_refused(project, monkeypatch):
    monkeypatch.setattr(reading, "MAX_FOLDERS", 2)
    for number in range(3):
        project.write(f"taskplane-tasks/TP-{number}/PROMPT.md", "Do it.")

    assert "area general has 3 folders, and the limit is 2; move finished tasks" in refusal(project)


@pytest.mark.parametrize("name", ["PROMPT.md", "STATUS.md", ".reviews"])
def test_no_file_that_a_lane_writes_is_a_link(project, name):
    link = project.write(f"{FOLDER}/PROMPT.md", "Do it.").with_name(name)
    link.unlink(missing_ok=True)
    link.symlink_to(project.write("../outside.md", "Mine."))

    assert f"{FOLDER}: {name} is a link" in refusal(project)


def test_a_pipe_is_not_waited_for(project):
    os.mkfifo(project.write(f"{FOLDER}/PROMPT.md", "Do it.").with_name("STATUS.md"))

    assert "STATUS.md is a link or a special file" in refusal(project)


def test_a_folder_whose_name_cannot_be_shown_is_refused(project):
    project.write(f"{FOLDER}\n\x1b/PROMPT.md", "Do it.")

    assert rf"{FOLDER}\n\x1b: the folder's name is not one line of UTF-8 text" in refusal(project)


def test_no_counter_is_written_behind_a_link(project, tmp_path):
    (project.root / "notes").symlink_to(tmp_path)
    area = {"path": "tasks", "prefix": "TP", "context": "notes/CONTEXT.md"}
    project.configure({"taskRunner": {"taskAreas": {"main": area}}})

    assert "main.context must be inside the project" in project.run("new", "A").err


def test_a_slip_in_dependencies_json_is_named_with_its_place(project):
    project.write(f"{FOLDER}/PROMPT.md", "Do it.")
    project.write("taskplane-tasks/dependencies.json", '{"tasks": {\n  "TP-1": [],\n}}')

    warning = "dependencies.json:2: not valid JSON: remove the comma after the last item (column 13)"
    assert warning in project.run("tasks").err
