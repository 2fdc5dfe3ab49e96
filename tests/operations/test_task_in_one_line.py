"""`new` with a mission, its default review, and the empty template."""

import pytest


def test_a_task_from_one_line_gets_one_review_by_its_workers_agent(project):
    project.program("codex", "exit 1")  # It is installed, but not configured.
    project.commit()
    project.run("new", "Greet", "--mission", "Write a greeting.", "--scope", "out/")
    project.script("TP-001", "work; tick")
    project.script("TP-001", "verdict APPROVE", role="reviewer")

    project.run("orch", "all")

    calls = [(call["role"], call["agent"]) for call in project.about("TP-001")["calls"]]
    assert calls == [("worker", "scripted"), ("reviewer", "scripted")]
    assert "The finished task as a whole" in project.prompt("TP-001", role="reviewer")
    assert "Write a greeting." in project.prompt("TP-001")


def test_a_shell_task_gets_no_review_unless_it_asks_for_one(project):
    assert not project.json("new", "Greet", "--agent", "shell")["finalReview"]
    assert project.json("new", "Greet", "--agent", "shell", "--review", "final")["finalReview"]
    project.run("config", "defaultAgent", "shell")
    assert not project.json("new", "Greet")["finalReview"]


@pytest.mark.parametrize(("name", "level"), [("none", 0), ("2", 2)])
def test_another_level_can_be_chosen(project, name, level):
    task = project.json("new", "Greet", "--review", name)
    assert (task["reviewLevel"], task["finalReview"]) == (level, False)
    assert "not a review level" in project.run("new", "Greet", "--review", "7", code=2)


@pytest.mark.parametrize("options", [(), ("--template", "implementation", "--scope", "a.py")])
def test_the_empty_template_is_refused_until_anything_is_added(project, options):
    project.commit()
    prompt = project.root / project.json("new", "Greet", "--review", "none", *options)["folder"] / "PROMPT.md"
    project.script("TP-001", "work; touch a.py; tick")

    assert "still the empty template" in project.run("orch", "all", code=2)

    prompt.write_text(f"{prompt.read_text()}\n## Details\n\nSay hello.\n")
    project.run("orch", "all")
