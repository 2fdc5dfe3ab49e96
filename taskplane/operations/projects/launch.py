"""Starting, resuming or cancelling a project's planning or autopilot run."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn, Protocol, TypedDict

from taskplane.core.crossrepo.interview_answers import InterviewAnswers
from taskplane.core.events import BatchAborted, Overrides, WorkersSteered
from taskplane.core.projects.request import ProjectPhase, ProjectRequest
from taskplane.core.state.batch import BatchState
from taskplane.core.state.task import TaskState
from taskplane.engine.batch_lock import batch_lock
from taskplane.journal.store import Journal
from taskplane.operations import engine_client
from taskplane.operations.caller import Caller
from taskplane.operations.projects import resume_policy, start_event
from taskplane.operations.projects.guidance import ask_for_guidance, read_guidance
from taskplane.operations.projects.resume_policy import Changes, Kind
from taskplane.operations.repair import repair_and_request
from taskplane.operations.requests import DETACHED_HINT, Receipt, request, send
from taskplane.operations.runs import RunReader
from taskplane.operations.start import (
    check_no_batch_in_the_way,
    clear_the_way,
    prepare_workspace,
    warn_before_batch,
)
from taskplane.projects.crossrepo.spec.answers_file import read_sheet
from taskplane.projects.crossrepo.spec.contract_folder import written_by_hand
from taskplane.projects.crossrepo.spec.edits import edits_of
from taskplane.projects.crossrepo.spec.spec_file import has_children
from taskplane.projects.folder import (
    IDEA,
    OF_THE_SPEC,
    RESULTS,
    SPEC,
    SPEC_DRAFT,
    SUMMARY,
    ProjectFolder,
)
from taskplane.projects.phases.intake import is_broad
from taskplane.settings.loading import load_settings
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError
from taskplane.util.redaction import redacted
from taskplane.worktrees.run_paths import RunPaths

_OVER = "`--resume fresh` starts it over"


class ProjectFlags(TypedDict, total=False):
    """The fields of a `ProjectRequest` that a caller may set. None means that one was not given."""

    mode: str | None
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
    return read_sheet(file, workspace.repositories())


@dataclass(frozen=True)
class ProjectLauncher:
    """Starts, resumes or cancels one kind of run for one project. Without `prompts`, it resumes unasked."""

    workspace: Workspace
    caller: Caller
    kind: Kind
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
        changes, slug, earlier = self._given(flags), self.folder.slug, self._earlier()
        fresh = fresh or (self.kind != "review" and not self.folder.is_for(self.idea))
        steering = read_guidance(None if fresh else earlier, guidance)
        if earlier and not fresh:
            with Journal.open(self.workspace.journal) as journal:
                way = resume_policy.course_after(self.workspace, journal, earlier, changes)
            if way == "report":
                return self._already_done(f"The project {slug} is complete", earlier)
            # Any other project starts a new run, which builds on that one's branch.
            if way == "stranded" and earlier.crossrepo.spec.children:
                _refuse_stranded(slug, earlier)
            if way == "resume" and (steering or self._agrees(f"Go on with {slug} as {earlier.id}?")):
                if self.prompts and not steering:
                    steering = ask_for_guidance(earlier, self.prompts.guidance_for)
                return self._resume(earlier, changes, steering)
            if steering:
                raise UserError(
                    f"the run {earlier.id} cannot go on", hint="leave out --guidance to start anew"
                )
            fresh = way == "resume"
        stage = self._first_stage(changes, fresh=fresh)
        if self.kind == "plan" and stage == "execution":
            return self._already_done(f"The project {slug} has its plan already", earlier)
        legacy = resume_policy.legacy(earlier, changes) if earlier and not fresh else {}
        usual = earlier.start.overrides if earlier and legacy else Overrides()
        given = {"until": None, **self.overrides.model_dump(exclude_none=True, by_alias=False)}
        fields = self._as_in_a_workspace({**legacy, **changes, "first_stage": stage})
        return self._start(fields, usual.model_copy(update=given), earlier)

    def _as_in_a_workspace(self, fields: Changes) -> Changes:
        """A spec without children is where the interview starts. A plan without any runs as plain tasks."""
        if self.kind == "review" or not self.workspace.definition:
            return fields
        stage, spec = fields["first_stage"], self.folder.read(SPEC)
        own = {"mode": "interview", **fields, "has_children": True}
        is_drafted = has_children(spec) or has_children(self.folder.read(SPEC_DRAFT))
        if not is_drafted and (contracts := written_by_hand(self.folder)):
            own["contracts"] = contracts
        if stage == "planning" and not has_children(spec):
            return own | {
                "first_stage": "intake",
                "answers": (("What more is there to the idea?", redacted(spec)),),
            }
        if stage != "intake" and fields.get("sheet"):
            self.caller.warn([f"--answers has no effect, as the project is past its interview; {_OVER}"])
        return own | {"has_children": stage == "intake" or has_children(spec)}

    def _already_done(self, message: str, batch: BatchState | None) -> AlreadyDone:
        self.caller.notify(f"{message}; {_OVER}.")
        return AlreadyDone(RunReader(self.workspace, batch.id) if batch else None)

    def _latest(self, *kinds: Kind) -> BatchState | None:
        with Journal.open(self.workspace.journal) as journal:
            return resume_policy.latest_run(journal, self.folder.slug, *kinds)

    def _earlier(self) -> BatchState | None:
        """The run that this command might go on with. A later one of the other kind has outdated it."""
        if self.kind == "review":
            return self._latest("review")
        if not (last := self._latest("plan", "autopilot")):
            return None
        if (its := resume_policy.kind_of(resume_policy.commission_of(last).mode)) == self.kind:
            return last
        if last.is_unfinished and not (last.project and last.project.is_handing_over):
            command = f"taskplane {its} {self.folder.slug}"
            raise UserError(
                f"the project {self.folder.slug} is not finished with run {last.id}",
                hint=f"go on with `{command}`, or end that with `{command} --cancel`",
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
            elif trouble := start_event.agent_trouble(config, name, str(given[name])):
                self.caller.warn([trouble])
                del given[name]
        return given

    def _first_stage(self, changes: Changes, *, fresh: bool) -> ProjectPhase:
        if self.kind == "review" or fresh:
            return "planning" if self.kind == "review" else "intake"
        accepts = bool(changes.get("accepts_plan"))
        stage = start_event.first_stage(self.folder, accepts_plan=accepts)
        question = f"Go on with {self.folder.slug} from its {'plan' if stage == 'execution' else 'spec'}?"
        return stage if stage == "intake" or accepts or self._agrees(question) else "intake"

    def _agrees(self, question: str) -> bool:
        return not self.prompts or self.prompts.confirm(question)

    def _resume(self, batch: BatchState, changes: Changes, guidance: Sequence[WorkersSteered]) -> Receipt:
        given = {
            name: value for name, value in self.overrides if value != getattr(batch.start.overrides, name)
        }
        given = {name: value for name, value in given.items() if name not in ("until", "allow_red_base")}
        given["area"] = changes.get("area") not in (None, resume_policy.commission_of(batch).area)
        given["answers"] = changes.get("sheet") not in (None, resume_policy.commission_of(batch).sheet)
        self.caller.warn(f"--{name} has no effect on a run that has begun" for name in given if given[name])
        edits = edits_of(batch, RunPaths.of(self.workspace, batch), self.folder)
        self.caller.warn(edits.warnings)
        run = RunReader(self.workspace, batch.id)
        mark = run.mark()
        self.caller.notify(f"The project {self.folder.slug} goes on, as {batch.id}.")
        later = {name: changes[name] for name in changes.keys() - {"area", "sheet"}}
        events = resume_policy.resumption(batch, later, edits, guidance, self.overrides)
        repair_and_request(run, self.caller, *events)
        return self._receipt(run, mark)

    def _start(self, fields: Changes, overrides: Overrides, earlier: BatchState | None) -> Receipt:
        workspace, caller = self.workspace, self.caller
        settings = prepare_workspace(workspace, caller)
        usual = {
            "area": settings.config.find_area_name(None),
            "mode": "interview" if is_broad(self.idea) else "direct",
        }
        commission = ProjectRequest.model_validate(
            {"slug": self.folder.slug, "idea": self.idea, **usual, **fields}
        )
        with batch_lock(workspace, f"`taskplane {self.kind}`", caller.notify):
            with Journal.open(workspace.journal) as journal:
                start = start_event.new_run(
                    workspace, journal, settings, commission, overrides, caller.notify
                )
            if self.kind == "autopilot":
                warn_before_batch(workspace, caller, settings.config, overrides, commission.base)
            if earlier and earlier.is_unfinished and not earlier.stopped_at_start:
                self._give_up(earlier)
            if self.kind == "autopilot":
                check_no_batch_in_the_way(workspace, commission.base)
                clear_the_way(workspace, caller)
            if self.kind != "review":
                if commission.first_stage != "execution":
                    self.caller.warn(start_event.outdated_tasks(workspace, self.folder))
                self._set_files_aside(commission.first_stage, start.batch_id)
            send(run := RunReader(workspace, start.batch_id), caller, start)
        return self._receipt(run, 0)

    def _give_up(self, earlier: BatchState) -> None:
        """Not while its agents work."""
        if not earlier.idle and engine_client.engine_pid(self.workspace):
            raise UserError(
                f"the project {self.folder.slug} is under way, as {earlier.id}",
                hint="end that first, with the same command and --cancel",
            )
        self.caller.notify(f"The unfinished run {earlier.id} is cancelled.")
        request(run := RunReader(self.workspace, earlier.id), self.caller, BatchAborted())
        run.wait_until_idle()

    def _set_files_aside(self, first_stage: ProjectPhase, run_id: str) -> None:
        stale = {"intake": RESULTS, "planning": tuple({*RESULTS} - {*OF_THE_SPEC})}.get(
            first_stage, (SUMMARY,)
        )
        if kept := self.folder.set_aside((*stale, *[IDEA] * (not self.folder.is_for(self.idea))), run_id):
            self.caller.notify(f"The earlier files are kept in {kept}")
        self.folder.write(IDEA, self.idea)

    def _receipt(self, run: RunReader, mark: int) -> Receipt:
        hint = DETACHED_HINT if self.kind == "autopilot" else "The same command without --detach follows it."
        return Receipt(run, f"The project {self.folder.slug} is under way.", hint, mark)


def _refuse_stranded(slug: str, earlier: BatchState) -> NoReturn:
    branch = earlier.names.orch_branch
    has_tasks_left = any(status != "succeeded" for status in earlier.statuses().values())
    rest = f"`--base {branch}` runs the plan's other tasks on it; " * has_tasks_left
    raise UserError(
        f"the project {slug} cannot go on as {earlier.id}, since another batch has run after that",
        hint=f"`taskplane orch-integrate {branch}` takes its work as it is; {rest}{_OVER}",
    )
