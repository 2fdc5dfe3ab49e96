"""Commands cope with a very large backlog."""

import re

import pytest

CHAIN = 10_000


@pytest.mark.parametrize("step", [1, -1], ids=["rising", "falling"])
def test_a_very_long_chain_is_planned_and_drawn(project, step):
    ids = [f"TP-{n}" for n in range(CHAIN)][::step]
    for before, id in zip(["None", *ids], ids, strict=False):
        project.write(f"{project.area}/{id}/PROMPT.md", f"# Job\n## Dependencies\n- {before}\n")

    plan = project.json("orch-plan")

    assert plan["waves"] == [[id] for id in ids]
    assert plan["criticalPath"] == ids
    assert re.findall(r"TP-\d+", project.run("orch-deps", "--task", "TP-5000")) == ids
