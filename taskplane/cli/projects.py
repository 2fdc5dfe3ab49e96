"""What `plan` and `autopilot` share: finding the project, and starting, resuming or cancelling its run."""

import sys
from collections.abc import Mapping
from typing import NoReturn

import typer

from taskplane.autopilot import launch
from taskplane.autopilot.folder import IDEA, PLAN, RESULTS, REVIEW, SPEC, SPEC_DRAFT, ProjectFolder
from taskplane.batch.commission import Commission, Stage
from taskplane.batch.events import BatchAborted, Overrides
from taskplane.batch.requests import check_room_for_next
from taskplane.batch.state import Batch
from taskplane.cli.context import current_workspace, say, say_aside, warn
from taskplane.cli.session import DETACHED, Session
from taskplane.engine import client
from taskplane.engine.launch import check_machine, signer_warnings
from taskplane.errors import Problem, UserError
from taskplane.journal.foreign import keep_foreign_state, refuse_foreign_batch
from taskplane.journal.layout import Layout
from taskplane.journal.store import Journal
from taskplane.redaction import redacted
from taskplane.settings.loading import load_settings

MAX_IDEA_LENGTH = 20_000
Flags = Mapping[str, object]  # Fields of a commission. One that is None, false or empty was not given.


class ProjectCommand:
    def __init__(self, idea: str, name: str | None, *, detach: bool, as_json: bool) -> None:
        if not 0 < len(idea := redacted(idea).strip()) <= MAX_IDEA_LENGTH:
            raise UserError(
                f"an idea must have 1 to {MAX_IDEA_LENGTH:,} characters",
                hint=f"say what should be built; a long text goes into .pi/projects/NAME/{SPEC}",
            )
        self.workspace = workspace = current_workspace()
        self.folder = ProjectFolder.named(workspace, name) if name else ProjectFolder.of_idea(workspace, idea)
        self.idea = (idea == self.folder.slug and self.folder.read(IDEA)) or idea
        self._detach, self._as_json = detach, as_json

    @property
    def is_new_idea(self) -> bool:
        """`--name` has put another idea in the place of the project's."""
        return not self.folder.is_for(self.idea)

    def latest(self, *, autopilot: bool) -> Batch | None:
        with Journal.open(self.workspace.journal) as journal:
            return launch.latest_run(journal, self.folder.slug, autopilot=autopilot)

    def is_latest_batch(self, batch: Batch) -> bool:
        with Journal.open(self.workspace.journal) as journal:
            return journal.batch_ids()[-1] == batch.id

    def has_result(self, batch: Batch) -> bool:
        """Not if its branch was thrown away."""
        return bool(batch.integration) or Layout.of(self.workspace, batch).has_branch(batch.names.orch_branch)

    def agrees(self, question: str) -> bool:
        """Yes, where nobody can be asked."""
        can_ask = sys.stdin.isatty() and sys.stdout.isatty() and not self._as_json
        return not can_ask or typer.confirm(f"{question} (`n` starts it over)", default=True)

    def cancel(self, batch: Batch | None) -> None:
        if not (batch and batch.is_unfinished):
            raise UserError(f"the project {self.folder.slug} is not running", hint="see `taskplane history`")
        self.abort(batch, quiet=self._as_json).show(self._as_json)

    def abort(self, batch: Batch, *, quiet: bool) -> Session:
        session = Session(self.workspace, batch.id)
        mark = session.mark()
        session.request(BatchAborted())
        session.follow(mark, quiet=quiet)
        return session

    def report_done(self, batch: Batch, words: str) -> None:
        say_aside(f"{words}; `--resume fresh` starts it over.")
        Session(self.workspace, batch.id).show(self._as_json)

    def resume(self, batch: Batch, flags: Flags, overrides: Overrides) -> None:
        for name, value in overrides:
            if value and value != getattr(batch.start.overrides, name):
                warn([Problem(f"--{name} has no effect on a run that has begun")])
        session = Session(self.workspace, batch.id)
        mark = session.mark()
        say_aside(f"The project {self.folder.slug} goes on, as {batch.id}.")
        session.resume(*launch.resumption(batch, self._given(flags)))
        self._follow(session, mark)

    def start(
        self,
        flags: Flags,
        first_stage: Stage,
        area: str | None,
        overrides: Overrides,
        base: str | None = None,
    ) -> None:
        workspace, settings = self.workspace, load_settings(self.workspace)
        warn(settings.warnings)
        workspace.prepare(say_aside)
        check_machine(workspace)
        names = {"slug": self.folder.slug, "idea": self.idea, "area": settings.config.area_named(area)}
        commission = Commission.model_validate({**names, "first_stage": first_stage, **self._given(flags)})
        carries_out = commission.mode == "autopilot"
        with Journal.open(workspace.journal) as journal:
            if carries_out and not base:
                refuse_foreign_batch(workspace)
            if carries_out and (previous := journal.latest_batch()):
                check_room_for_next(previous, client.engine_pid(workspace))
            warn(signer_warnings(workspace, settings.config) if carries_out else ())
            start = launch.new_run(workspace, journal, settings, commission, overrides, base)
        if carries_out and (kept := keep_foreign_state(workspace)):
            say_aside(f"The earlier state file is kept as {kept}")
        if commission.mode != "review":
            self._make_room(first_stage, start.batch_id)
        client.send(workspace, start.batch_id, start)
        self._follow(Session(workspace, start.batch_id), 0)

    def _given(self, flags: Flags) -> dict[str, object]:
        given = {
            name: value for name, value in flags.items() if value is not False and value not in (None, ())
        }
        for role in ("architect", "critic"):
            config = load_settings(self.workspace).config if role in given else None
            if config and (trouble := launch.agent_trouble(config, role, str(given[role]))):
                warn([trouble])
                del given[role]
        return given

    def _make_room(self, first_stage: Stage, run_id: str) -> None:
        stale = {"intake": RESULTS, "planning": tuple({*RESULTS} - {SPEC, SPEC_DRAFT})}.get(first_stage, ())
        if kept := self.folder.set_aside((*stale, *[IDEA] * self.is_new_idea), run_id):
            say_aside(f"The earlier files are kept in {kept}")
        self.folder.write(IDEA, self.idea)

    def _follow(self, session: Session, mark: int) -> None:
        if self._detach:
            session.acknowledge(self._as_json, f"The project {self.folder.slug} is under way.", DETACHED)
            return
        session.follow(mark, quiet=self._as_json)
        self._conclude(session)

    def _conclude(self, session: Session) -> NoReturn:
        project = session.batch().project
        assert project
        asked, ending = project.commission, project.ending
        shows_plan = ending and (asked.mode != "autopilot" or ending.stop == "PHASE2_NO_CONSENSUS")
        if shows_plan and not (self._as_json or asked.interactive or (ending and ending.task_ids)):
            say(f"\n{self.folder.read(REVIEW if asked.mode == 'review' else PLAN)}\n")
        session.conclude(self._as_json)
