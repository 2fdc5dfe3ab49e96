"""Settings and flags that show in the list of tasks, or in their plan."""

import pytest
from support import fixtures
from support.simulation import Simulation, task

pytestmark = pytest.mark.quick
project = fixtures.in_process_project


def add(project, id, header=""):
    project.write(f"taskplane-tasks/{id}/PROMPT.md", f"# Task: {id} - Job\n\n{header}\n")


def test_a_new_task_goes_by_its_area_and_names_its_agent(project):
    billing = {"path": "work/billing", "prefix": "BIL", "context": "work/ABOUT.md"}
    project.configure({"taskRunner": {"taskAreas": {"first": {"path": "first"}, "billing": billing}}})
    context = project.write("work/ABOUT.md", "**Next Task ID:** BIL-040\n")
    project.install("claude")

    made = project.run("new", "Export", "--area", "billing", "--agent", "shell", "--json").json

    assert made["folder"] == "work/billing/BIL-040-export" and "BIL-041" in context.read_text()
    (planned,) = project.run("orch-plan", "--json").json["tasks"]
    assert planned["delegation"]["agent"] == "shell"


@pytest.mark.parametrize(
    ("settings", "waves", "warns"),
    [
        ({"source": "prompt"}, [["TP-1", "TP-2"]], True),
        ({"source": "prompt", "cache": False}, [["TP-1", "TP-2"]], False),
        ({"source": "agent"}, [["TP-2"], ["TP-1"]], False),
    ],
)
def test_the_file_of_dependencies_warns_wins_or_is_not_read(project, settings, waves, warns):
    project.configure({"orchestrator": {"dependencies": settings}})
    add(project, "TP-1")
    add(project, "TP-2")
    project.write("taskplane-tasks/dependencies.json", {"tasks": {"TP-1": ["TP-2"]}})

    plan = project.run("orch-plan", "--json").json

    assert (plan["waves"], "dependencies.json" in str(plan["warnings"])) == (waves, warns)


def test_the_schedule_flag_outranks_the_config_in_the_estimate(project):
    add(project, "TP-1", "**Size:** S")
    add(project, "TP-2", "**Size:** L")
    add(project, "TP-3", "**Size:** L\n**Depends on:** TP-1")

    def seconds(configured, *flags):
        project.configure({"orchestrator": {"orchestrator": {"schedule": configured}}})
        return project.run("orch-plan", "--json", *flags).json["estimatedSeconds"]

    assert seconds("waves", "--schedule", "eager") == seconds("eager") < seconds("waves")
    assert seconds("eager", "--schedule", "waves") == seconds("waves")


@pytest.mark.parametrize("size", "SML")
def test_the_size_that_weighs_most_starts_first(size):
    tasks = [task(f"{each}-1", size=each) for each in "SML"]
    weights = dict.fromkeys("SML", 1) | {size: 9}
    assert Simulation(*tasks, lanes=1, assignment={"sizeWeights": weights}).running() == [f"{size}-1"]
