"""What the planner and the supervisor are told of the roles, and how a role's file is read."""

import pytest
from support import fixtures

from taskplane.agents.roles import ROLES
from taskplane.agents.roster import roster_text
from taskplane.settings.workspace.layout import Workspace

pytestmark = pytest.mark.quick
project = fixtures.in_process_project

SECTIONS = {
    "roles": "## The roles",
    "triggers": "## When each role is called",
    "tools": "## The tools of the roles",
    "delegation": "## Who gets a task",
    "categories": "## The categories",
}


def roster(project, **config):
    project.install("claude")
    project.configure(config)
    return roster_text(Workspace(project.root), project.load().config)


@pytest.mark.parametrize(
    "front",
    [
        "description: Schemas: SQL | NoSQL\ntriggers: [migrations, indexes]\ntools: read, bash\nmodel: opus",
        'Description: "Schemas: SQL | NoSQL"\ntriggers:\n- migrations\n- indexes\ntools: [Read, Bash]\n'
        "model: opus # dear\ncolor: blue",
        "description: >\n  Schemas: SQL\n  | NoSQL\ntriggers:\n\t- migrations\n\t- indexes\n"
        "tools:\n  '*': false\n  read: true\n  bash: true\nmodel:\xa0opus",
    ],
)
def test_a_role_that_is_added_is_in_every_section(project, front):
    project.write(".pi/agents/db.md", f"\ufeff---\n{front}\n---\nMind the locks.\n".replace("\n", "\r\n"))
    lines = roster(project).splitlines()
    assert r"| db | Schemas: SQL \| NoSQL | claude (opus) |" in lines
    assert {"- db: migrations; indexes", "- db: read, bash", "| migrations; indexes | db |"} <= {*lines}
    assert all(any(line.startswith(f"| {name} |") for line in lines) for name in ROLES)


def test_only_a_usable_file_is_a_role_and_the_rest_is_named(project):
    project.write(".pi/agents/plain.md", "# Plain\n\nIt writes CSS.\n")
    project.write(".pi/agents/README.md", "Our roles.")
    project.write(".pi/agents/worker.md", "Meant for every worker.")
    project.write(".pi/agents/broken.md", "---\nmodel: opus\n")
    text = roster(project, roles={"plai": {"model": "opus"}})

    assert "| plain | It writes CSS. | claude |" in text
    assert not any(word in text for word in ("README", "Meant for", "broken"))
    warnings = "\n".join(project.warnings())
    assert "the nearest role is plain" in warnings and "whose file is task-worker.md" in warnings
    assert "broken.md: its front matter has no end" in warnings


@pytest.mark.parametrize("off", SECTIONS)
def test_a_section_can_be_switched_off(project, off):
    headings = [line for line in roster(project, roster={off: False}).splitlines() if line.startswith("#")]
    assert headings == [heading for name, heading in SECTIONS.items() if name != off]


def test_with_every_section_off_nothing_is_left(project):
    assert roster(project, roster=dict.fromkeys(SECTIONS, False)) == ""
