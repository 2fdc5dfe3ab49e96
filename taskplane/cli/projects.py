"""What `plan` and `autopilot` share: starting, resuming or cancelling a project's run, and following it."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

import typer

from taskplane.cli import starting
from taskplane.cli.context import say, say_aside, warn
from taskplane.cli.guidance import ask_for_guidance, read_guidance
from taskplane.cli.session import DETACHED, Session, report_idle
from taskplane.core.events import BatchAborted, Overrides, WorkersSteered
from taskplane.core.projects.request import ProjectPhase, ProjectRequest
from taskplane.core.state.batch import BatchState
from taskplane.engine import client
from taskplane.engine.batch_lock import batch_lock
from taskplane.journal.store import Journal
from taskplane.projects import launch, resume_policy
from taskplane.projects.crossrepo.spec.contract_folder import written_by_hand
from taskplane.projects.crossrepo.spec.edits import edits_of
from taskplane.projects.crossrepo.spec.spec_file import has_children
from taskplane.projects.folder import (
    IDEA,
    OF_THE_SPEC,
    PLAN,
    RESULTS,
    REVIEW,
    SPEC,
    SPEC_DRAFT,
    SUMMARY,
    ProjectFolder,
)
from taskplane.projects.phases.intake import is_broad
from taskplane.projects.resume_policy import Changes, Kind
from taskplane.settings.loading import load_settings
from taskplane.settings.workspace.workspace import Workspace
from taskplane.util.errors import Problem, UserError
from taskplane.util.redaction import redacted
from taskplane.worktrees.run_paths import RunPaths

_OVER = "`--resume fresh` starts it over"


@dataclass(frozen=True)
class ProjectCommand:
    kind: Kind
    workspace: Workspace
    folder: ProjectFolder
    idea: str
    overrides: Overrides
    detach: bool
    as_json: bool
    may_ask: bool = False

    def cancel(self) -> None:
        if not ((batch := self._latest(self.kind)) and batch.is_unfinished):
            raise UserError(f"the project {self.folder.slug} is not running", hint="see `taskplane history`")
        self._abort(batch, quiet=self.as_json).show(self.as_json)

    def run(self, flags: Changes, *, fresh: bool, guidance: Sequence[str] = ()) -> None:
        """`flags` are fields of a commission. Those that are None were not given."""
        changes, slug, earlier = self._given(flags), self.folder.slug, self._earlier()
        fresh = fresh or (self.kind != "review" and not self.folder.is_for(self.idea))
        steering = read_guidance(None if fresh else earlier, guidance)
        if earlier and not fresh:
            with Journal.open(self.workspace.journal) as journal:
                way = resume_policy.course_after(self.workspace, journal, earlier, changes)
            if way == "report":
                self._report(f"The project {slug} is complete", earlier)
                return
            # Any other project starts a new run, which builds on that one's branch.
            if way == "stranded" and earlier.outline.children:
                _refuse_stranded(slug, earlier)
            if way == "resume" and (steering or self._agrees(f"Go on with {slug} as {earlier.id}?")):
                self._resume(
                    earlier, changes, steering or (ask_for_guidance(earlier) if self._can_ask else [])
                )
                return
            if steering:
                raise UserError(
                    f"the run {earlier.id} cannot go on", hint="leave out --guidance to start anew"
                )
            fresh = way == "resume"
        stage = self._first_stage(changes, fresh=fresh)
        if self.kind == "plan" and stage == "execution":
            self._report(f"The project {slug} has its plan already", earlier)
            return
        legacy = resume_policy.legacy(earlier, changes) if earlier and not fresh else {}
        usual = earlier.start.overrides if earlier and legacy else Overrides()
        given = {"until": None, **self.overrides.model_dump(exclude_none=True, by_alias=False)}
        overrides = usual.model_copy(update=given)
        self._start(self._as_in_a_workspace({**legacy, **changes, "first_stage": stage}), overrides, earlier)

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
            warn([Problem(f"--answers has no effect, as the project is past its interview; {_OVER}")])
        return own | {"has_children": stage == "intake" or has_children(spec)}

    def _report(self, words: str, run: BatchState | None) -> None:
        say_aside(f"{words}; {_OVER}.")
        if run:
            Session(self.workspace, run.id).show(self.as_json)
        else:
            report_idle(self.as_json, self.folder.shown(PLAN))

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

    def _given(self, flags: Changes) -> dict[str, object]:
        given = {name: value for name, value in flags.items() if value is not None}
        for name in given.keys() & {"architect", "critic", "area"}:
            config = load_settings(self.workspace).config
            if name == "area":
                given[name] = config.area_named(str(given[name]))
            elif trouble := launch.agent_trouble(config, name, str(given[name])):
                warn([trouble])
                del given[name]
        return given

    def _first_stage(self, changes: Changes, *, fresh: bool) -> ProjectPhase:
        if self.kind == "review" or fresh:
            return "planning" if self.kind == "review" else "intake"
        accepts = bool(changes.get("accepts_plan"))
        stage = launch.first_stage(self.folder, accepts_plan=accepts)
        question = f"Go on with {self.folder.slug} from its {'plan' if stage == 'execution' else 'spec'}?"
        return stage if stage == "intake" or accepts or self._agrees(question) else "intake"

    @property
    def _can_ask(self) -> bool:
        return self.may_ask and sys.stdin.isatty() and sys.stdout.isatty() and not self.as_json

    def _agrees(self, question: str) -> bool:
        """Yes, where nobody is to be asked."""
        return not self._can_ask or typer.confirm(f"{question} (`n` starts it over)", default=True)

    def _abort(self, batch: BatchState, *, quiet: bool) -> Session:
        session = Session(self.workspace, batch.id)
        mark = session.mark()
        session.request(BatchAborted())
        session.follow(mark, quiet=quiet)
        return session

    def _resume(self, batch: BatchState, changes: Changes, guidance: Sequence[WorkersSteered]) -> None:
        given = {
            name: value for name, value in self.overrides if value != getattr(batch.start.overrides, name)
        }
        given = {name: value for name, value in given.items() if name not in ("until", "allow_red_base")}
        given["area"] = changes.get("area") not in (None, resume_policy.commission_of(batch).area)
        given["answers"] = changes.get("sheet") not in (None, resume_policy.commission_of(batch).sheet)
        warn(Problem(f"--{name} has no effect on a run that has begun") for name in given if given[name])
        edits = edits_of(batch, RunPaths.of(self.workspace, batch), self.folder)
        warn(edits.warnings)
        session = Session(self.workspace, batch.id)
        mark = session.mark()
        say_aside(f"The project {self.folder.slug} goes on, as {batch.id}.")
        later = {name: changes[name] for name in changes.keys() - {"area", "sheet"}}
        session.resume(*resume_policy.resumption(batch, later, edits, guidance, self.overrides))
        self._follow(session, mark)

    def _start(self, fields: Changes, overrides: Overrides, earlier: BatchState | None) -> None:
        workspace, settings = self.workspace, starting.prepare_project(self.workspace)
        usual = {
            "area": settings.config.area_named(None),
            "mode": "interview" if is_broad(self.idea) else "direct",
        }
        commission = ProjectRequest.model_validate(
            {"slug": self.folder.slug, "idea": self.idea, **usual, **fields}
        )
        with batch_lock(workspace, f"`taskplane {self.kind}`"):
            with Journal.open(workspace.journal) as journal:
                start = launch.new_run(workspace, journal, settings, commission, overrides, say_aside)
            if self.kind == "autopilot":
                starting.warn_before_batch(workspace, settings.config, overrides, commission.base)
            if earlier and earlier.is_unfinished and not earlier.stopped_at_start:
                self._give_up(earlier)
            if self.kind == "autopilot":
                starting.check_way_is_free(workspace, commission.base)
                starting.make_way(workspace)
            if self.kind != "review":
                if commission.first_stage != "execution":
                    warn(launch.outdated_tasks(workspace, self.folder))
                self._set_files_aside(commission.first_stage, start.batch_id)
            client.send(workspace, start.batch_id, start)
        self._follow(Session(workspace, start.batch_id), 0)

    def _give_up(self, earlier: BatchState) -> None:
        """Not while its agents work."""
        if not earlier.rest and client.engine_pid(self.workspace):
            raise UserError(
                f"the project {self.folder.slug} is under way, as {earlier.id}",
                hint="end that first, with the same command and --cancel",
            )
        say_aside(f"The unfinished run {earlier.id} is cancelled.")
        self._abort(earlier, quiet=True)

    def _set_files_aside(self, first_stage: ProjectPhase, run_id: str) -> None:
        stale = {"intake": RESULTS, "planning": tuple({*RESULTS} - {*OF_THE_SPEC})}.get(
            first_stage, (SUMMARY,)
        )
        if kept := self.folder.set_aside((*stale, *[IDEA] * (not self.folder.is_for(self.idea))), run_id):
            say_aside(f"The earlier files are kept in {kept}")
        self.folder.write(IDEA, self.idea)

    def _follow(self, session: Session, mark: int) -> None:
        if self.detach:
            hint = DETACHED if self.kind == "autopilot" else "The same command without --detach follows it."
            session.acknowledge(self.as_json, f"The project {self.folder.slug} is under way.", hint)
            return
        session.follow(mark, quiet=self.as_json)
        project = session.batch().project
        assert project
        ending, is_wanted = project.ending, not (self.as_json or project.commission.interactive)
        is_result = ending and (self.kind != "autopilot" or ending.stop == "PHASE2_NO_CONSENSUS")
        if ending and is_result and is_wanted and not ending.task_ids:
            say(f"\n{self.folder.read(REVIEW if self.kind == 'review' else PLAN)}\n")
        session.conclude(self.as_json)


def _refuse_stranded(slug: str, earlier: BatchState) -> NoReturn:
    branch = earlier.names.orch_branch
    has_tasks_left = any(status != "succeeded" for status in earlier.statuses().values())
    rest = f"`--base {branch}` runs the plan's other tasks on it; " * has_tasks_left
    raise UserError(
        f"the project {slug} cannot go on as {earlier.id}, since another batch has run after that",
        hint=f"`taskplane orch-integrate {branch}` takes its work as it is; {rest}{_OVER}",
    )
