"""Describes the project's roles and task categories for the planner and the supervisor."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from taskplane.agents.adapters.base import AgentChoice
from taskplane.agents.prompts import render_document
from taskplane.agents.roles import WORKER, Role, project_roles
from taskplane.agents.selection import AgentSelector, RoleAssignment
from taskplane.core.scheduling.classification import Classification
from taskplane.settings.files.role_files import RoleGuidance, read_guidance
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.categories import CATEGORIES
from taskplane.tasks.parse.markdown import one_line
from taskplane.util.errors import UserError
from taskplane.util.text import shortened

_CELL_LENGTH = 400
_ALL_TOOLS = "all: it reads, edits and runs commands"


@dataclass(frozen=True)
class _Row:
    name: str
    purpose: str
    trigger: str
    suits: str  # The work that should be given to this role.
    agent: str
    tools: str
    is_own: bool


def roster_text(
    workspace: Workspace, config: Config, agent_flag: str | None = None, *, only_choices: bool = False
) -> str:
    """Render the roster as Markdown sections, or as "" if the config turns every section off.

    With `only_choices`, it leaves out the built-in roles, as no task can be given to one.
    """
    selector = AgentSelector(workspace, config, agent_flag)
    roles = (role for role in project_roles(workspace).values() if role.is_own or not only_choices)
    rows = [row for role in roles if (row := _row(selector, role))]
    categories = []
    for name, category in CATEGORIES.items():
        classification = Classification(category=name, source="stated", tier=category.tier)
        agent = _usable_agent(partial(selector.assign_worker, WORKER, classification))
        categories.append((classification.kind, _agent_cell(agent)))
    return render_document("roster", shown=config.roster, roles=rows, categories=categories).strip()


def _row(selector: AgentSelector, role: Role) -> _Row | None:
    """Describe a role. Return None if its file cannot be read, so that no task is given to the role."""
    agent = _usable_agent(partial(selector.assign, role))
    config_root = selector.workspace.config_root
    try:
        guidance = read_guidance(config_root, role.guidance_file) if role.is_own else RoleGuidance()
    except UserError:
        return None
    purpose = guidance.description or _first_line(guidance.text) or role.purpose
    tools = _cell(", ".join(agent.tools if agent else guidance.tools)) or _ALL_TOOLS
    return _Row(
        name=_cell(role.name),
        purpose=_cell(purpose),
        trigger=_cell("; ".join(guidance.triggers) or role.trigger),
        suits=_cell("; ".join(guidance.triggers) or purpose),
        agent=_agent_cell(agent),
        tools="reading only" if role.is_read_only else tools,
        is_own=role.is_own,
    )


def _usable_agent(assign: Callable[[], RoleAssignment]) -> AgentChoice | None:
    try:
        return assign().agent
    except UserError:
        return None


def _agent_cell(agent: AgentChoice | None) -> str:
    return _cell(str(agent)) if agent else "none is usable"


def _first_line(text: str) -> str:
    return next((line for line in text.splitlines() if line.strip() and not line.startswith("#")), "")


def _cell(text: str) -> str:
    return shortened(one_line(text), _CELL_LENGTH).replace("|", "\\|")
