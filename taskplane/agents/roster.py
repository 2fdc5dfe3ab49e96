"""What the planner and the supervisor are told of the project's roles and categories."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from taskplane.agents.prompts import render_document
from taskplane.agents.roles import WORKER, Role, project_roles
from taskplane.agents.selection import AgentSelector, RoleAssignment
from taskplane.core.scheduling.classification import Classification
from taskplane.settings.files.role_files import Guidance, read_guidance
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.workspace import Workspace
from taskplane.tasks.categories import CATEGORIES
from taskplane.tasks.parse.markdown import one_line
from taskplane.util.errors import UserError
from taskplane.util.text import shortened

_CELL_LENGTH = 400


@dataclass(frozen=True)
class _Row:
    name: str
    purpose: str
    trigger: str
    suits: str  # The work that should be given to it.
    agent: str
    tools: str
    is_own: bool


def roster_text(workspace: Workspace, config: Config, flag: str | None = None) -> str:
    """Markdown sections of the second level; nothing if all are switched off. `flag` is `--agent`."""
    staffing = AgentSelector(workspace, config, flag)
    rows = (_row(staffing, role) for role in project_roles(workspace).values())
    stated = (Classification(category=name, source="stated", tier=it.tier) for name, it in CATEGORIES.items())
    return render_document(
        "roster",
        shown=config.roster,
        roles=list(filter(None, rows)),
        categories=[(each.kind, _agent(_seat(partial(staffing.worker, WORKER, each)))) for each in stated],
    ).strip()


def _row(staffing: AgentSelector, role: Role) -> _Row | None:
    """None for a role whose file cannot be read, so that no task is given to it."""
    seat = _seat(partial(staffing.seat, role))
    try:
        file = (
            read_guidance(staffing.workspace.config_root, role.guidance_file) if role.is_own else Guidance()
        )
    except UserError:
        return None
    purpose = file.description or _first_line(file.text) or role.purpose
    tools = ", ".join(seat.agent.tools if seat else file.tools)
    return _Row(
        name=_cell(role.name),
        purpose=_cell(purpose),
        trigger=_cell("; ".join(file.triggers) or role.trigger),
        suits=_cell("; ".join(file.triggers) or purpose),
        agent=_agent(seat),
        tools="reading only" if role.is_judge else _cell(tools) or "all: it reads, edits and runs commands",
        is_own=role.is_own,
    )


def _seat(find: Callable[[], RoleAssignment]) -> RoleAssignment | None:
    try:
        return find()
    except UserError:
        return None


def _agent(seat: RoleAssignment | None) -> str:
    return _cell(str(seat.agent)) if seat else "none is usable"


def _first_line(text: str) -> str:
    return next((line for line in text.splitlines() if line.strip() and not line.startswith("#")), "")


def _cell(text: str) -> str:
    return shortened(one_line(text), _CELL_LENGTH).replace("|", "\\|")
