"""The extensions that the conductor runs. They advise, and no failure of theirs stops anything."""

from collections.abc import Mapping

from taskplane.agents.roles import extension_role, find_role
from taskplane.core.crossrepo.spec import Child
from taskplane.core.events import ExtensionRan
from taskplane.core.models.reviews import Verdict
from taskplane.core.projects.request import ExtensionResult
from taskplane.projects.steps import ConsultationRequest, Matter, ProjectRun
from taskplane.runner.roles.worker.extensions import ExtensionOutcome, extension_variables, outcome_of
from taskplane.settings.models.features import ExtensionPoint
from taskplane.util.errors import UserError, describe

_TITLES: Mapping[ExtensionPoint, str] = {
    "pre-spec": "Advise on an idea, before its spec is written",
    "post-plan": "Advise on a plan that has passed its check",
    "post-run": "Advise on the work, now that the run is over",
}


def advise(
    run: ProjectRun, point: ExtensionPoint, step: str, child: Child | None = None, plan: str = ""
) -> list[ExtensionResult]:
    occasion = _Occasion(run, point, child, plan)
    return [occasion.advisory(f"{step}/{point}/{name}", name) for name in run.config.extensions_at(point)]


class _Occasion:
    def __init__(self, run: ProjectRun, point: ExtensionPoint, child: Child | None, plan: str) -> None:
        self._run, self._point, self._child, self._plan = run, point, child, plan
        self._about = child.name if child else ""

    def advisory(self, step: str, name: str) -> ExtensionResult:
        def hear(key: str) -> ExtensionRan:
            extension = self._run.config.extensions[name]
            try:
                has_failed, text = (
                    self._execute(extension.command) if extension.command else self._ask(key, extension.role)
                )
            except (UserError, OSError) as error:
                has_failed, text = True, describe(error)
            said = ExtensionResult(
                name=name, point=self._point, child=self._about, has_failed=has_failed, text=text
            )
            return ExtensionRan(key=key, advisory=said)

        return self._run.once(f"{step}/said", ExtensionRan, hear).advisory

    def _execute(self, command: str) -> ExtensionOutcome:
        run, definition = self._run, self._run.workspace.definition
        assert definition
        variables = extension_variables(self._point, run.folder.path, self._about)
        if self._plan:  # It is not in plan.md yet.
            run.layout.folder.mkdir(parents=True, exist_ok=True)
            (file := run.layout.folder / "child-plan.md").write_text(self._plan, encoding="utf-8")
            variables["TASKPLANE_PLAN"] = str(file)
        repo = self._child.repo if self._child else definition.default_repo
        return outcome_of(
            run.room.run(command, repo, run.batch.commits, run.batch.effective_config, variables)
        )

    def _ask(self, step: str, written: str) -> ExtensionOutcome:
        run = self._run
        role = extension_role(find_role(run.workspace, written).name)
        matter: Matter = {"The spec": run.project.spec or run.commission.idea, "The plan": self._plan}
        query = ConsultationRequest(role, self._point, _TITLES[self._point], matter, self._about)
        if run.batch.over_budget and not run.consultation_of(step, query):
            return True, "it was not asked, as the budget is spent"
        if verdict := run.try_asking(step, query, Verdict):
            return False, str(verdict)
        return True, run.why_silent(step, query)
