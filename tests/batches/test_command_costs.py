"""What can be counted of a command's speed: its imports, and the size of backlog that it bears."""

import re
import sys

import pytest

CHAIN = 10_000


def imported(project, *arguments):
    done = project.exec(sys.executable, "-X", "importtime", "-m", "taskplane", *arguments)
    assert done.returncode == 0, done.stderr
    return set(re.findall(r"^import time:.*\| +(\S+)$", done.stderr, re.MULTILINE))


def test_help_imports_no_model(project):
    modules = imported(project, "--help")

    assert "taskplane.cli.app" in modules
    assert not modules & {"pydantic", "networkx", "sqlite3", "asyncio"}


def test_the_status_imports_nothing_that_plans_runs_or_draws(project):
    project.task("TP-1")
    project.finish()

    modules = imported(project, "orch-status") | imported(project, "orch-status", "--json")

    assert "taskplane.journal.status" in modules
    assert not modules & {"taskplane.packets.prompt", "networkx", "asyncio", "rich", "jinja2", "ruamel.yaml"}


def test_a_plan_does_without_the_graph_library(project):
    project.task("TP-1")
    project.task("TP-2", after=["TP-1"])

    assert "networkx" not in imported(project, "orch-plan")


@pytest.mark.parametrize("step", [1, -1], ids=["rising", "falling"])
def test_a_very_long_chain_is_planned_and_drawn(project, step):
    ids = [f"TP-{n}" for n in range(CHAIN)][::step]
    for before, id in zip(["None", *ids], ids, strict=False):
        project.write(f"{project.area}/{id}/PROMPT.md", f"# Job\n## Dependencies\n- {before}\n")

    plan = project.json("orch-plan")

    assert plan["waves"] == [[id] for id in ids]
    assert plan["criticalPath"] == ids
    assert re.findall(r"TP-\d+", project.run("orch-deps", "--task", "TP-5000")) == ids
