"""How events change a batch. Applying an event never decides anything."""

import posixpath
from collections.abc import Iterable, Sequence
from typing import TypeGuard

from taskplane.batch import events as e
from taskplane.batch.checks import Results, failures, repos_of
from taskplane.batch.commission import Consultation
from taskplane.batch.facts import BatchFacts
from taskplane.batch.notices import Notice, notice_of
from taskplane.batch.outline import Duty
from taskplane.batch.repos import check_digest, checks_for, with_children, with_needs
from taskplane.batch.task_state import TaskState
from taskplane.packets.task import Step, Task
from taskplane.sleeps import Sleep
from taskplane.text import listed

_PROGRESS = (e.CallProgressed, e.BoxesCounted, e.AttemptBegan, e.TurnBegan, e.TurnEnded)


class Batch(BatchFacts):
    def __init__(self, start: e.RunStarted) -> None:
        super().__init__(start)
        self._add_tasks(start)
        self._survey()

    @classmethod
    def replay(cls, events: Iterable[e.Event]) -> "Batch":
        start, *later = events
        assert isinstance(start, e.RunStarted)
        batch = cls(start)
        for event in later:
            batch.apply(event)
        return batch

    def apply(self, event: e.Event) -> None:
        if isinstance(event, e.Notified):  # It changes nothing in the batch, so one at rest stays so.
            self.outbox.mark_sent(event)
            return
        if isinstance(event, e.NoteAdded):
            return
        self.updated_at = max(self.updated_at, event.time)
        if is_progress(event):  # Most events are, and nothing else goes by them.
            self._apply_to_task(self.state_of(event.task_id), event)
            return
        self._notify(notice_of(event, self.errands) or self.outbox.limit_notice(event))
        self.deadline.apply(event, has_ended=self.has_ended)
        self.has_news |= isinstance(event, e.DeadlineReached) and not self.rest
        if isinstance(event, e.BatchPaused | e.BatchAborted | e.DeadlineReached):
            self.exempt = set()
        self.supervision.apply(event)
        self.rest = None
        if not self.integration and not isinstance(event, e.BatchIntegrated):
            self.ended_at = None
        self.queue.apply(event)
        if self.project:
            self.project.apply(event)
        if isinstance(event, e.TaskEvent):
            self._apply_to_task(self.state_of(event.task_id), event)
        self._apply_to_work(event)
        self._apply_to_merges(event)
        self._apply_to_course(event)
        if isinstance(event, e.SettingsChanged | e.ProjectResumed | e.BatchResumed) or revises_task(event):
            before = self.checks
            self._survey()
            if self.checks != before:
                self.queue.forget()

    def _apply_to_work(self, event: e.Event) -> None:
        """What there is to do, and what those who do it are told."""
        match event:
            case e.ConsultationsOpened():
                self.consultations |= {each.id: self._as_task(each) for each in event.consultations}
            case e.TasksAdded():
                (self._add_follow_up if event.purpose == "follow-up" else self._add_tasks)(event)
                self.tips = event.tips
                self._assign(event.duties)
            case e.TasksRequested():
                self._take_request(event)
            case e.FoldersAdded():
                self._advance_checked(event.tips, self.tips.keys() - self.checks.keys())
                self.tips = event.tips
                self.lacking_folders = [id for id in self.lacking_folders if id not in event.task_ids]
            case e.TaskRejected() | e.SyncRequested():
                self._open_errand(event)
            case e.TaskRetried() if event.task_id in self.errands:
                self._exempt(event.task_id)
            case e.AttemptEnded(outcome="stopped"):  # As by `--until`, which would stop the next one too.
                self.exempt.discard(event.task_id)
            case e.ChildrenReplanned():
                self._assign(event.duties)
            case e.QuestionSettled() if asker := event.inquiry.task_id:
                self.tasks[asker].take_answer()
            case e.RemedyChosen(task_id=str(id)):
                self.state_of(id).take_remedy(event)
            case e.WorkersSteered():
                for id in event.task_ids:
                    self.state_of(id).tell(event.text, event.time)

    def _apply_to_merges(self, event: e.Event) -> None:
        """The orch branches, their checks and their integration."""
        match event:
            case e.BranchesMoved():
                if not self.tips and self.start.reused_baseline and event.tips == self.bases:
                    self.queue.reuse(self.start.reused_baseline)
                    self._take_baseline()
                self.tips = event.tips
                self.withdrawn |= {id: self.tasks[id].work for id in (*event.unlanded, *event.reverted)}
                for id, repos in event.reverted.items():
                    self.tasks[id].lost += repos
            case e.BaselineChecked():
                self._take_results(event.results)
                if not self.has_landed:
                    self.base_results = event.results
                self.queue.baseline = self._excusing(event.results)
                self.red_before = tuple(each.name for each in self.queue.baseline if each.status == "failed")
                self._take_baseline()
            case e.StackBuilt():
                for id, files in event.conflicts.items():
                    self.state_of(id).conflicts, self.state_of(id).last_conflict = files, files[0]
                for candidate in event.candidates:
                    self.state_of(candidate.task_id).suite_changes = candidate.suite_changes
            case e.StackChecked():
                self._take_results(event.results)
            case e.StackLanded():
                self._advance_checked(event.commits, self.tips)
                self.tips, self.declined, self.has_landed = event.commits, None, True
                self._take_baseline()
            case e.BatchIntegrated():
                self.integration, self.declined = event, None
            case e.IntegrationDeclined():
                self.declined = event.reason

    def _apply_to_course(self, event: e.Event) -> None:
        """Whether the batch goes on, and by which settings."""
        match event:
            case e.SettingsChanged():
                self.config = event.config
            case e.BatchPaused() | e.PhaseStarted(pause=True):
                self.paused = True
            case e.ProjectEnded():
                self.has_news = True
            case e.ActionFailed():
                self.faults[event.action] = event.reason
                self.paused |= event.symptom is None
            case e.Repaired():
                self.faults = {}
            case e.BatchResumed():
                self.paused, self.faults, self.abort = False, {}, None
                self.allow_red_base |= event.allow_red_base
                if event.force:
                    self.last_waves, self.rate_limits = {}, {}
            case e.BatchAborted():
                self.abort, self.faults, self.has_news = event, {}, True
            case e.MachineSlept():
                self.sleeps.append(sleep := Sleep(event.start, event.end))
                for id in {*self.lanes.values(), *self.queue.waiting}:
                    self.state_of(id).sleeps.append(sleep)
            case e.BatchRested():
                self.rest = event
                self.paused |= self.deadline.is_reached and event.phase == "paused"
                if event.phase != "paused":
                    self.ended_at = self.ended_at or event.time
                self._notify_of_rest(event.phase)

    def _take_results(self, results: Results) -> None:
        self.flaky.update(name for result in results for name in result.flaky)
        self._have_passed.update(each.name for each in results if each.status == "passed")
        for repo in repos_of(results):
            self.last_checks[repo] = [each for each in results if each.repo == repo]

    def _advance_checked(self, tips: e.Commits, repos: Iterable[str]) -> None:
        """Before `self.tips` moves. A commit that bypassed the queue stays unchecked under later ones."""
        self.checked_tips |= {
            repo: tips[repo] for repo in repos if self.tips[repo] == self.checked_tips[repo]
        }

    def _take_baseline(self) -> None:
        if (baseline := self.queue.baseline) is None:
            return
        self.tip_results = baseline
        if not failures(baseline):
            covered = with_needs(self.used_config, repos_of(baseline))
            self.checked_tips |= {repo: tip for repo, tip in self.tips.items() if repo in covered}
        red = repos_of(self.configured_failures(baseline))
        self.has_news |= bool(self.stopping_failures)
        for repo, digest in self.check_digests.items():
            if repo in red:
                self.proven_checks.discard(digest)
            else:
                self.proven_checks.add(digest)

    def _excusing(self, baseline: Results) -> Results:
        """A child has to mend what its siblings have broken in it, so that excuses nothing."""
        if not self.outline.children:
            return baseline
        due = self.config_for(())
        return [
            each
            for each in baseline
            if each.status != "failed"
            or each.name not in self._have_passed
            or each.command in due.checks_in(each.repo)
        ]

    def _add_tasks(self, event: e.RunStarted | e.TasksAdded | e.TasksRequested) -> None:
        tasks = {task.id: task for task in event.tasks}
        for number, wave in enumerate(event.waves, len(self.waves)):
            self.tasks |= {id: TaskState(tasks[id], number) for id in wave}
        self.waves += event.waves
        for id, text in () if isinstance(event, e.TasksAdded) else event.messages.items():
            self.tasks[id].tell(text, event.time)

    def _take_request(self, event: e.TasksRequested) -> None:
        """From here on, it is as if their folders had been staged at the start."""
        self._add_tasks(event)
        self.lacking_folders += (task.id for task in event.tasks)
        origins, placement = dict(self.start.origins), self.start.placement
        origins[placement.repo] = origins[placement.repo].model_copy(
            update={"staged_commit": event.staged_commit}
        )
        ignored = {"ignored_tasks": (*placement.ignored_tasks, *event.ignored_tasks)}
        self.start = self.start.model_copy(
            update={"origins": origins, "placement": placement.model_copy(update=ignored)}
        )

    def _open_errand(self, errand: e.Errand) -> None:
        if isinstance(errand, e.SyncRequested):
            title, work, changed = f"Bring in {errand.ref}", errand.work, set(errand.work)
        else:
            ids = [id for id in self.tasks if id in errand.removals]
            title, work = f"Take {listed(ids)} off the branch", {}
            changed = {repo for id in ids for repo in self.code_repos(id)}
        repos = [repo for repo in self.start.origins if repo in changed]
        area = posixpath.dirname(next(iter(self.tasks.values())).task.folder)
        task = _stand_in(errand.id, title, posixpath.join(area, errand.id), repos)
        self.errands[errand.id] = TaskState(task, len(self.waves), errand=errand, stage="merging", work=work)
        self.queue.waiting.append(errand.id)
        self.queue.unstack(self.withheld)
        self._exempt(errand.id)

    def _exempt(self, errand_id: str) -> None:
        self.exempt.add(errand_id)
        self.faults = {}  # An earlier batch cannot be resumed, so nothing else would clear them.
        if self.abort:  # What was stacked before that is not to land now.
            self.queue.forget()

    def _assign(self, duties: dict[str, Duty]) -> None:
        for id, duty in duties.items():
            self.tasks[id].duty = duty

    def _add_follow_up(self, event: e.TasksAdded) -> None:
        """It comes right after its child's last task, and whatever still waits for that waits for it too."""
        (task,) = event.tasks
        last, states = self.children()[event.duties[task.id].child][-1], list(self.tasks.values())
        for state in states:
            if last.task.id in (before := state.task.dependencies) and state.stage != "succeeded":
                state.task = state.task.model_copy(update={"dependencies": (*before, task.id)})
        states.insert(list(self.tasks).index(last.task.id) + 1, TaskState(task, last.wave))
        self.tasks = {state.task.id: state for state in states}
        self.waves = tuple(
            tuple(id for id, state in self.tasks.items() if state.wave == wave)
            for wave in range(len(self.waves))
        )

    def _as_task(self, consultation: Consultation) -> TaskState:
        """It starts where the work is, and may read every repository."""
        everywhere = tuple(self.start.origins)
        worked_in = {self.outline.child(consultation.child).repo} if consultation.child else self.worked_in
        repos = [repo for repo in everywhere if repo in worked_in or not worked_in]
        task = _stand_in(consultation.id, consultation.title, f"{self.area.path}/{consultation.id}", repos)
        return TaskState(task.model_copy(update={"reads": everywhere}), len(self.waves), consultation)

    def _survey(self) -> None:
        """Work out what follows from the tasks and the settings as a whole."""
        self.frontier.survey(self.tasks)
        self.worked_in = {repo for id in self.tasks for repo in self.code_repos(id)}
        if isinstance(self.start, e.BatchStarted) and not self.start.placement.is_workspace:
            self.worked_in.add(self.start.placement.repo)  # An autopilot is checked before it has tasks.
        config = self.config_without_children
        self.used_config = with_children(config, self.outline.children)
        checked = checks_for(config, self.start.placement, self.worked_in) if self.worked_in else {}
        self.check_digests = {repo: check_digest(config, repo) for repo in checked}
        self.checks = checks_for(self.used_config, self.start.placement, self.worked_in)

    def _notify(self, notice: Notice | None) -> None:
        if notice and self.config.orchestrator.supervisor.notify:
            self.outbox.waiting.append(notice)

    def _notify_of_rest(self, phase: e.Phase) -> None:
        """Whatever else pauses a batch was the operator's wish, or has been told already."""
        if self.has_news and phase != "paused":
            self._notify(Notice("ended", self._ending_words(phase)))
        elif self.has_news and (red := self.stopping_failures):
            self._notify(Notice("attention", f"the batch pauses: on its branch, {red[0]}"))
        elif self.has_news and self.over_budget:
            self._notify(Notice("attention", "the batch pauses: its budget is spent"))
        elif self.has_news and self.deadline.is_reached:
            self._notify(Notice("attention", "the batch pauses: it was to run until", self.deadline.time))
        self.has_news = False

    def _ending_words(self, phase: e.Phase) -> str:
        if self.project and (ending := self.project.ending):
            how = f"has stopped with {ending.stop}" if ending.stop else "is complete"
            return f"the project {self.project.commission.slug} {how}: {ending.outcome}"
        landed = sum(state.stage == "succeeded" for state in self.tasks.values())
        return f"the batch has ended as {phase}: {landed} of {len(self.tasks)} landed"

    def _apply_to_task(self, state: TaskState, event: e.TaskEvent) -> None:
        id, before = event.task_id, state.stage
        if isinstance(event, e.CallFigures):
            self.spent_usd += event.cost_usd - (told.cost_usd if (told := state.calls[-1].figures) else 0)
        state.apply(event)
        self.frontier.follow(state, before)
        if state.stage != before:
            self.last_waves.pop(id, None)
            self.has_news = True
            if before == "held":
                self.supervision.close_question(id)
            if before == "merging":
                self.queue.leave(id)
            if state.stage == "merging":
                self.queue.waiting.append(id)
        match event:
            case e.TaskAssigned():
                self.lanes[event.lane] = id
                self.used_lanes.add(event.lane)
                self.places.pop(event.lane, None)
            case e.LanePlaced() if state.lane:
                self.places[state.lane] = event
            case e.AttemptEnded() if state.lane:
                del self.lanes[state.lane]
                if event.outcome == "lost_node":
                    self.places.pop(state.lane, None)
            case e.AgentAwaited():
                self.has_waited = True
            case e.CallEnded(retry_at=int(time)):
                self.rate_limits[event.agent] = max(time, self.rate_limits.get(event.agent, 0))
            case e.TaskFailed(last_wave=int(wave)):
                self.last_waves[id] = wave


def is_progress(event: e.Event) -> TypeGuard[e.AttemptEvent]:
    """It says how far a lane has got. No decision and no action follows from it."""
    return isinstance(event, _PROGRESS)


def revises_task(event: e.Event) -> bool:
    """Whether the tasks may have other steps, files or repositories after it."""
    return isinstance(event, e.TaskRetried | e.TasksAdded | e.TasksRequested) or (
        isinstance(event, e.RemedyChosen) and event.remedy == "add-segment"
    )


def _stand_in(id: str, title: str, folder: str, repos: Sequence[str]) -> Task:
    """For what needs a lane and is no task. Its folder does not exist."""
    steps = tuple(Step(number=1, name=title, repo=repo) for repo in repos)
    return Task(id=id, title=title, folder=folder, size="S", steps=steps, repo=repos[0])
