"""A task's role, category and template, as its agents get them."""

import json

import pytest


@pytest.mark.real_exec
def test_the_worker_acts_as_its_role_and_the_supervisor_knows_the_roles(project):
    project.configure(failure={"maxRetries": 1})
    config = json.loads((project.root / ".pi/taskplane-config.json").read_text())
    config["categories"] = {"tiers": {"high": {"model": "big"}}}
    project.write(".pi/taskplane-config.json", json.dumps(config))
    project.write(".pi/agents/task-worker.md", "Prefer small files.")
    project.write(
        ".pi/agents/db.md", "---\ndescription: Knows {{ SQL }}\ntools: read, bash\n---\nMind the locks."
    )
    options = ("--template", "exploration", "--role", "db", "--category", "ultrabrain", "--review", "none")
    folder = project.json("new", "Why is it slow?", "--mission", "Profile it.", *options)["folder"]
    names = ("ROLE", "TASK_ROLE", "CATEGORY", "MODEL", "THINKING", "THINKING_TOKENS", "TEMPERATURE", "TOOLS")
    seen = " ".join(f"$TASKPLANE_{name}" for name in names)
    project.script("TP-001", f'[ $CALL = 3 ]; echo "{seen}" > "$TASKPLANE_TASK_DIR/FINDINGS.md"; tick')
    project.script("TP-001", 'advise "It gives up" "Go on"', role="supervisor")
    project.finish()

    assert project.landed(f"{folder}/FINDINGS.md") == "worker db ultrabrain big high 32000 0.3 read,bash\n"
    worker, supervisor = project.prompt("TP-001"), project.prompt("TP-001", role="supervisor")
    assert "in the role `db`: Knows {{ SQL }}" in worker and "## This kind of work: ultrabrain" in worker
    assert "Prefer small files.\n\nMind the locks." in worker and "## MUST NOT DO" in worker
    assert "| db | Knows {{ SQL }} | scripted |" in supervisor
    assert "worker is scripted (big), as db." in supervisor
