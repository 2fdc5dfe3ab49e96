"""Running the extensions of a project. They only advise, so their failures stop nothing."""

from functools import partial

from taskplane.agents.roles import extension_role, find_role
from taskplane.core.crossrepo.spec import Child
from taskplane.core.events import ExtensionRan
from taskplane.core.models.reviews import Verdict
from taskplane.core.projects.request import ExtensionResult
from taskplane.projects.steps import AgentQuery, ProjectRun
from taskplane.runner.roles.worker.extensions import ExtensionOutcome, extension_outcome, extension_variables
from taskplane.settings.models.features import ExtensionPoint
from taskplane.util.errors import UserError, describe

_TITLES: dict[ExtensionPoint, str] = {
    "pre-spec": "Advise on an idea, before its spec is written",
    "post-plan": "Advise on a plan that has passed its check",
    "post-run": "Advise on the work, now that the run is over",
}


def run_extensions(
    run: ProjectRun, point: ExtensionPoint, step: str, child: Child | None = None, plan: str = ""
) -> list[ExtensionResult]:
    """Run the extensions at `point`, once for each `step`, and return what they said."""
    about = child.name if child else ""

    def run_command(command: str) -> ExtensionOutcome:
        variables = extension_variables(point, run.folder.path, about)
        if plan:  # The plan is not in plan.md yet.
            run.room.folder.mkdir(parents=True, exist_ok=True)
            (file := run.room.folder / "child-plan.md").write_text(plan, encoding="utf-8")
            variables["TASKPLANE_PLAN"] = str(file)
        repo = child.repo if child else run.workspace.default_repo
        result = run.room.run(command, repo, run.batch.commits, run.batch.effective_config, variables)
        return extension_outcome(result)

    def ask_role(key: str, role_name: str) -> ExtensionOutcome:
        role = extension_role(find_role(run.workspace, role_name).name)
        sections = {"The spec": run.project.spec or run.request.idea, "The plan": plan}
        query = AgentQuery(role, point, _TITLES[point], sections, about)
        if run.batch.over_budget and not run.consultation_of(key, query):
            return True, "it was not asked, as the budget is spent"
        if verdict := run.try_asking(key, query, Verdict):
            return False, str(verdict)
        return True, run.why_unanswered(key, query)

    def run_one(name: str, key: str) -> ExtensionRan:
        config = run.config.extensions[name]
        try:
            failed, text = run_command(config.command) if config.command else ask_role(key, config.role)
        except (UserError, OSError) as error:
            failed, text = True, describe(error)
        result = ExtensionResult(name=name, point=point, child=about, has_failed=failed, text=text)
        return ExtensionRan(key=key, advisory=result)

    steps = {name: f"{step}/{point}/{name}/said" for name in run.config.extensions_at(point)}
    return [run.once(key, ExtensionRan, partial(run_one, name)).advisory for name, key in steps.items()]
