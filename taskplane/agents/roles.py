"""The roles that an agent can fill. Each built-in role has a prompt template of the same name."""

from dataclasses import dataclass, replace

from taskplane.agents.answers import WorkerResult
from taskplane.core.crossrepo.coordinator_answers import CoordinatorAnswer
from taskplane.core.models.reviews import Advice, Verdict
from taskplane.core.projects.plan_answers import Analysis, Exploration, PlanDraft
from taskplane.settings.roles import BUILT_IN_FILES, role_file_names, unknown_role_message
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError
from taskplane.util.model import Model
from taskplane.util.text import match_name


@dataclass(frozen=True)
class Role:
    name: str
    purpose: str
    trigger: str  # When the role is called.
    answer: type[Model] | None = None
    is_read_only: bool = False  # The role changes no file, and must give an answer.
    is_own: bool = False  # The project defines the role, which does the tasks that name it.
    custom_file: str = ""  # The file that defines the role, unless it is built in.

    @property
    def guidance_file(self) -> str:
        return self.custom_file or BUILT_IN_FILES[self.name]


def _consultant(name: str, purpose: str, trigger: str, answer: type[Model] = Verdict) -> Role:
    return Role(name, purpose, trigger, answer, is_read_only=True)


WORKER = Role(
    "worker",
    "does a task's steps in a worktree of its own",
    "a task's dependencies have landed",
    WorkerResult,
)
REVIEWER = _consultant(
    "reviewer",
    "judges work against what was asked for",
    "a task's review level asks for it, and at validation",
)
MERGER = Role("merger", "resolves a conflict", "a finished task does not merge cleanly")
SUPERVISOR = _consultant(
    "supervisor", "finds out why a task has not landed", "the playbooks have run out", Advice
)
EXPLORER = _consultant("explorer", "finds facts in the code", "an interview begins", Exploration)
ANALYST = _consultant("analyst", "turns an idea into requirements", "an idea has no spec", Analysis)
PLANNER = _consultant("planner", "turns a spec into a plan and its tasks", "a spec has no plan", PlanDraft)
ARCHITECT = _consultant("architect", "judges a design", "a spec or a plan is drafted, and at validation")
CRITIC = _consultant("critic", "judges a plan", "the architect has seen a plan, and at full validation")
VERIFIER = _consultant("verifier", "judges whether the criteria are met", "the project's checks pass")
TEST_ENGINEER = _consultant("test-engineer", "finds what the tests leave out", "the plan's tasks have landed")
SECURITY_AUDITOR = _consultant("security-auditor", "finds weaknesses in a change", "at validation")
PERFORMANCE_ANALYST = _consultant("performance-analyst", "finds what will be slow", "at full validation")
DOC_WRITER = _consultant("doc-writer", "finds docs that a change outdates", "at full validation")
TESTER = _consultant("tester", "judges whether a child meets its criteria", "a child's commands pass")
COORDINATOR = _consultant(
    "coordinator", "answers for the operator", "a child has a question", CoordinatorAnswer
)
ROLES = {
    role.name: role
    for role in (
        *(WORKER, REVIEWER, MERGER, SUPERVISOR),
        *(EXPLORER, ANALYST, PLANNER, ARCHITECT, CRITIC),
        *(VERIFIER, TEST_ENGINEER, SECURITY_AUDITOR, PERFORMANCE_ANALYST, DOC_WRITER),
        *(TESTER, COORDINATOR),
    )
}


def project_roles(workspace: Workspace) -> dict[str, Role]:
    """Return the built-in roles, and a custom role for each other file in `.pi/agents/`."""
    files = role_file_names(workspace)
    return ROLES | {name: _custom_role(name, file) for name, file in files.items() if name not in ROLES}


def find_role(workspace: Workspace, requested: str) -> Role:
    roles = project_roles(workspace)
    if not (name := match_name(requested, roles)):
        raise UserError(
            unknown_role_message(requested, roles), hint="add that file, or correct the task's Role line"
        )
    return roles[name]


def extension_role(name: str) -> Role:
    """Return the role as an extension uses it: read-only, and answering with a verdict."""
    role = ROLES.get(name) or _custom_role(name, f"{name}.md")
    return replace(role, answer=Verdict, is_read_only=True, is_own=False)


def _custom_role(name: str, file: str) -> Role:
    return Role(name, "does the tasks that name it", "a task names it", is_own=True, custom_file=file)
