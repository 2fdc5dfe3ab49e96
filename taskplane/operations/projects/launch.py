"""Starting, resuming or cancelling a project's planning or autopilot run."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn, Protocol, TypedDict

from taskplane.core.crossrepo.interview_answers import InterviewAnswers
from taskplane.core.events import BatchAborted, Overrides
from taskplane.core.projects.request import ProjectPhase, ProjectRequest
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import TaskState
from taskplane.engine.batch_lock import batch_lock
from taskplane.journal.store import Journal
from taskplane.operations import engine_client, start
from taskplane.operations.caller import Caller
from taskplane.operations.projects import resume_policy, start_event
from taskplane.operations.projects.guidance import Guidance, ask_for_guidance, guidance_events, read_guidance
from taskplane.operations.projects.resume_policy import (
    Changes,
    RunKind,
    request_of,
)
from taskplane.operations.repair import repair_and_request
from taskplane.operations.requests import DETACHED_HINT, Receipt, request, send
from taskplane.operations.runs import RunReader
from taskplane.projects import folder as files
from taskplane.projects.crossrepo.spec.answers_file import read_answers_file
from taskplane.projects.crossrepo.spec.contract_folder import read_operator_contracts
from taskplane.projects.crossrepo.spec.spec_file import SpecEdits, has_children, read_spec_edits
from taskplane.projects.folder import ProjectFolder
from taskplane.settings.loading import load_settings
from taskplane.settings.models.autopilot import PLAN_OPTIONS
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError
from taskplane.util.redaction import redacted
from taskplane.worktrees.run_paths import RunPaths

_FRESH_HINT = "`--resume fresh` starts it over"
_RESUME_OVERRIDES = ("until", "allow_red_base")  # The other overrides are fixed when a run starts.


class ProjectFlags(TypedDict, total=False):
    """The fields of a `ProjectRequest` that a caller may set. None means that one was not given."""

    mode: str | None
    preset: str | None
    sheet: InterviewAnswers | None
    reviewed: str | None
    accepts_plan: bool | None
    area: str | None
    base: str | None
    language: str | None
    threshold: float | None
    deliberate: bool | None
    interactive: bool | None
    architect: str | None
    critic: str | None
    pause_after: tuple[str, ...] | None
    execution: str | None
    max_qa_cycles: int | None
    skip_qa: bool | None
    skip_validation: bool | None
    full_validation: bool | None


class ResumePrompts(Protocol):
    """The questions for an operator who is present when a project is resumed."""

    def confirm(self, question: str) -> bool: ...

    def guidance_for(self, failed: TaskState) -> str: ...


@dataclass(frozen=True)
class AlreadyDone:
    """The project needs no run. `run` is the one that did the work, if the journal has it."""

    run: RunReader | None


def read_answers(workspace: Workspace, file: Path | None) -> InterviewAnswers | None:
    """Read the operator's file of answers to the interview, if one is given."""
    if not file:
        return None
    if not workspace.definition:
        raise UserError("--answers is for the interview in a workspace", hint="put them into the idea")
    return read_answers_file(file, workspace.repositories())


@dataclass(frozen=True)
class ProjectLauncher:
    """Starts, resumes or cancels one kind of run for one project. Without `prompts`, it resumes unasked."""

    workspace: Workspace
    caller: Caller
    kind: RunKind
    folder: ProjectFolder
    idea: str
    overrides: Overrides
    prompts: ResumePrompts | None = None

    def cancel(self) -> Receipt:
        if not ((batch := self._latest(self.kind)) and batch.is_unfinished):
            raise UserError(f"the project {self.folder.slug} is not running", hint="see `taskplane history`")
        run = RunReader(self.workspace, batch.id)
        mark = run.mark()
        request(run, self.caller, BatchAborted())
        return Receipt(run, "", mark=mark)

    def launch(
        self, flags: ProjectFlags, *, fresh: bool = False, guidance: Sequence[str] = ()
    ) -> Receipt | AlreadyDone:
        """Resume the project's run if it can continue, and otherwise start one from the project's files."""
        slug, earlier = self.folder.slug, self._earlier()
        fresh = fresh or (self.kind != "review" and not self.folder.matches_idea(self.idea))
        changes = self._with_configured(given := self._given(flags), None if fresh else earlier)
        steering = read_guidance(None if fresh else earlier, guidance)
        if earlier and not fresh:
            with Journal.open(self.workspace.journal) as journal:
                next_step = resume_policy.decide_next_step(self.workspace, journal, earlier, given)
            takes_feedback = next_step == "report" and not earlier.integration
            if takes_feedback and (steering or self._edits(earlier).outline):
                return self._resume(earlier, changes, steering)
            if next_step == "report" and not steering:
                return self._already_done(f"The project {slug} is complete", earlier)
            # A project without children starts a new run, which builds on the stranded branch.
            if next_step == "stranded" and earlier.crossrepo.spec.children:
                _refuse_stranded(slug, earlier)
            if next_step == "resume" and (steering or self._confirm(f"Continue {slug} as {earlier.id}?")):
                if self.prompts and not steering:
                    steering = ask_for_guidance(earlier, self.prompts.guidance_for)
                return self._resume(earlier, changes, steering)
            if steering:
                hint = "leave out --guidance to start over"
                raise UserError(f"the run {earlier.id} cannot continue", hint=hint)
            fresh = next_step == "resume"
        stage = self._first_stage(changes, fresh=fresh)
        if self.kind == "plan" and stage == "execution":
            return self._already_done(f"The project {slug} has its plan already", earlier)
        inherited = resume_policy.inherited_fields(earlier, changes) if earlier and not fresh else {}
        defaults = earlier.start.overrides if earlier and inherited else Overrides()
        given = {"until": None, **self.overrides.model_dump(exclude_none=True, by_alias=False)}
        fields = self._adapt_to_workspace({**inherited, **changes, "first_stage": stage})
        return self._start(fields, defaults.model_copy(update=given), earlier)

    def _adapt_to_workspace(self, fields: Changes) -> Changes:
        """In a workspace, a spec without children is where the interview starts.

        In one repository, only a spec that the operator has written can have children.
        """
        if self.kind == "review":
            return fields
        stage, spec = fields["first_stage"], self.folder.read(files.SPEC)
        if not self.workspace.definition:
            return {**fields, "has_children": stage != "intake" and has_children(spec)}
        own = {"mode": "interview", **fields, "has_children": True}
        is_drafted = has_children(spec) or has_children(self.folder.read(files.SPEC_DRAFT))
        if not is_drafted and (contracts := read_operator_contracts(self.folder)):
            own["contracts"] = contracts
        if stage == "planning" and not has_children(spec):
            answers = (("What more is there to the idea?", redacted(spec)),)
            return own | {"first_stage": "intake", "answers": answers}
        if stage != "intake" and fields.get("sheet"):
            self.caller.warn(
                [f"--answers has no effect, as the project is past its interview; {_FRESH_HINT}"]
            )
        return own | {"has_children": stage == "intake" or has_children(spec)}

    def _already_done(self, message: str, batch: BatchState | None) -> AlreadyDone:
        self.caller.notify(f"{message}; {_FRESH_HINT}.")
        return AlreadyDone(RunReader(self.workspace, batch.id) if batch else None)

    def _latest(self, *kinds: RunKind) -> BatchState | None:
        with Journal.open(self.workspace.journal) as journal:
            return resume_policy.latest_run(journal, self.folder.slug, *kinds)

    def _earlier(self) -> BatchState | None:
        """Return the run that this command might resume, unless a later one of the other kind outdates it."""
        kinds: tuple[RunKind, ...] = ("review",) if self.kind == "review" else ("plan", "autopilot")
        if not (last := self._latest(*kinds)):
            return None
        if (kind := resume_policy.kind_of(request_of(last).mode)) == self.kind:
            return last
        if last.is_unfinished and not (last.project and last.project.is_handing_over):
            command = f"taskplane {kind} {self.folder.slug}"
            raise UserError(
                f"the project {self.folder.slug} is not finished with run {last.id}",
                hint=f"continue with `{command}`, or end that with `{command} --cancel`",
            )
        return None

    def _given(self, flags: ProjectFlags) -> dict[str, object]:
        given = {name: value for name, value in flags.items() if value is not None}
        if self.kind != "plan":
            given["mode"] = self.kind
        elif any(map(given.get, ("deliberate", "interactive", "architect", "critic"))):
            given.setdefault("mode", "consensus")
        for name in given.keys() & {"architect", "critic", "area"}:
            config = load_settings(self.workspace).config
            if name == "area":
                given[name] = config.find_area_name(str(given[name]))
            elif warning := start_event.agent_warning(config, name, str(given[name])):
                self.caller.warn([warning])
                del given[name]
        return given

    def _with_configured(self, given: Changes, earlier: BatchState | None) -> Changes:
        """Add the config's options, except where a flag has set them, now or in `earlier`."""
        by_flags = {*given, *(request_of(earlier).fixed_options if earlier else ())}
        configured = {
            name: value
            for name, value in load_settings(self.workspace).config.autopilot
            if name not in by_flags and (self.kind == "autopilot" or name in PLAN_OPTIONS)
        }
        return {**configured, **given, "set_by_flags": tuple(sorted(by_flags))}

    def _first_stage(self, changes: Changes, *, fresh: bool) -> ProjectPhase:
        if self.kind == "review" or fresh:
            return "planning" if self.kind == "review" else "intake"
        accepts = bool(changes.get("accepts_plan"))
        stage = start_event.first_stage(self.folder, accepts_plan=accepts)
        question = f"Continue {self.folder.slug} from its {'plan' if stage == 'execution' else 'spec'}?"
        return stage if stage == "intake" or accepts or self._confirm(question) else "intake"

    def _confirm(self, question: str) -> bool:
        return not self.prompts or self.prompts.confirm(question)

    def _edits(self, batch: BatchState) -> SpecEdits:
        return read_spec_edits(batch, RunPaths.of(self.workspace, batch), self.folder)

    def _resume(self, batch: BatchState, changes: Changes, guidance: Guidance) -> Receipt:
        ignored = [
            name
            for name, value in self.overrides
            if value and value != getattr(batch.start.overrides, name) and name not in _RESUME_OVERRIDES
        ]
        for flag, field in (("area", "area"), ("answers", "sheet")):
            if changes.get(field) not in (None, getattr(request_of(batch), field)):
                ignored.append(flag)
        self.caller.warn(f"--{name} has no effect on a run that has begun" for name in ignored)
        edits = self._edits(batch)
        self.caller.warn(edits.warnings)
        run = RunReader(self.workspace, batch.id)
        mark = run.mark()
        self.caller.notify(f"The project {self.folder.slug} continues, as {batch.id}.")
        later = {name: changes[name] for name in changes.keys() - {"area", "sheet"}}
        feedback = guidance_events(batch, guidance, edits.respecified)
        events = resume_policy.resume_events(batch, later, edits, feedback, self.overrides)
        repair_and_request(run, self.caller, *events)
        return self._receipt(run, mark)

    def _start(self, fields: Changes, overrides: Overrides, earlier: BatchState | None) -> Receipt:
        workspace, caller = self.workspace, self.caller
        settings = start.prepare_workspace(workspace, caller)
        defaults = {"area": settings.config.find_area_name(None), "mode": "auto"}
        project = ProjectRequest.model_validate(
            {"slug": self.folder.slug, "idea": self.idea, **defaults, **fields}
        )
        with batch_lock(workspace, f"`taskplane {self.kind}`", caller.notify):
            with Journal.open(workspace.journal) as journal:
                event = start_event.new_run(workspace, journal, settings, project, overrides, caller.notify)
            if self.kind == "autopilot":
                start.warn_before_batch(workspace, caller, settings.config, overrides, project.base)
            if earlier and earlier.is_unfinished and not earlier.stopped_at_start:
                self._cancel_earlier(earlier)
            if self.kind == "autopilot":
                start.check_no_unfinished_batch(workspace, project.base)
                start.replace_stopped_batch(workspace, caller)
            if self.kind != "review":
                if project.first_stage != "execution":
                    self.caller.warn(start_event.outdated_tasks(workspace, self.folder))
                self._set_files_aside(project.first_stage, event.batch_id)
            send(run := RunReader(workspace, event.batch_id), caller, event)
        return self._receipt(run, 0)

    def _cancel_earlier(self, earlier: BatchState) -> None:
        if not earlier.idle and engine_client.engine_pid(self.workspace):
            raise UserError(
                f"the project {self.folder.slug} is under way, as {earlier.id}",
                hint="end that first, with the same command and --cancel",
            )
        self.caller.notify(f"The unfinished run {earlier.id} is cancelled.")
        request(run := RunReader(self.workspace, earlier.id), self.caller, BatchAborted())
        run.wait_until_idle()

    def _set_files_aside(self, first_stage: ProjectPhase, run_id: str) -> None:
        by_stage = {"intake": files.OUTPUT_FILES, "planning": {*files.OUTPUT_FILES} - {*files.SPEC_FILES}}
        stale = [*by_stage.get(first_stage, [files.SUMMARY])]
        if not self.folder.matches_idea(self.idea):
            stale.append(files.IDEA)
        if kept := self.folder.move_aside(tuple(stale), run_id):
            self.caller.notify(f"The earlier files are kept in {kept}")
        self.folder.write(files.IDEA, self.idea)

    def _receipt(self, run: RunReader, mark: int) -> Receipt:
        hint = DETACHED_HINT if self.kind == "autopilot" else "The same command without --detach follows it."
        return Receipt(run, f"The project {self.folder.slug} is under way.", hint, mark)


def _refuse_stranded(slug: str, earlier: BatchState) -> NoReturn:
    branch = earlier.names.orch_branch
    has_tasks_left = any(status != "succeeded" for status in earlier.statuses().values())
    rest = f"`--base {branch}` runs the plan's other tasks on it; " if has_tasks_left else ""
    raise UserError(
        f"the project {slug} cannot continue as {earlier.id}, since another batch has run after that",
        hint=f"`taskplane orch-integrate {branch}` takes its work as it is; {rest}{_FRESH_HINT}",
    )
