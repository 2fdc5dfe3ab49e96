"""The core on its own, with a test playing the engine.

For a `plan`, an `autopilot` or a run in several repositories, see `simulated_project.py`.
"""

from taskplane.core import actions as a
from taskplane.core import events as e
from taskplane.core.models.reviews import Advice, Review, Verdict
from taskplane.core.reducer.apply import replay
from taskplane.core.scheduling.graph import plan_waves
from taskplane.core.state.batch import BatchState
from taskplane.core.state_machine import step
from taskplane.core.wanted_actions import wanted_actions
from taskplane.journal.store import Journal
from taskplane.merge_queue.stacking import after_prerequisites
from taskplane.settings.models.config import Config
from taskplane.settings.workspace.layout import Workspace
from taskplane.tasks.task import Step, Task
from taskplane.views.report.build import batch_report


def task(id, after=(), scope=(), size="S"):
    steps = [Step(number=1, name="Do it")]
    return Task(id=id, title=id, folder=id, size=size, dependencies=after, file_scope=scope, steps=steps)


class Simulation:
    """A commit is the names of the tasks in it, joined by `+`; `check` gives the results of such a set.

    The `test_editors` change existing tests outside their scope. With those put back, `old-ID` is in the set.
    """

    def __init__(
        self,
        *tasks,
        lanes=3,
        schedule="eager",
        check=None,
        clashes=(),
        test_editors=(),
        proven=(),
        **sections,
    ):
        self.check, self.clashes = check, {frozenset(pair) for pair in clashes}
        self.test_editors = test_editors
        self.branch, self.checked = "base", []
        merge = {"verify": ["test"] if check else []}
        config = {"orchestrator": {"maxLanes": lanes, "schedule": schedule}, "merge": merge, **sections}
        start = e.BatchStarted(
            batch_id="b",
            operator="op",
            config=Config.model_validate({"orchestrator": config}),
            origins={".": e.RepoOrigin(base_branch="main", base_commit="base", staged_commit="base")},
            placement=e.RepoLayout(repo=".", roots={".": "."}),
            tasks=tasks,
            waves=plan_waves(tasks),
            proven_checks=proven,
        )
        self.journal = [start]
        self.batch = BatchState(start)
        self.feed(e.BranchesMoved(tips={".": "base"}))
        if self.batch.awaits_baseline:
            self.feed(self.perform(self.chores()[0]))

    def feed(self, event):
        self.journal += step(self.batch, event)

    def restart(self):
        self.batch = replay(self.journal)

    def running(self):
        return sorted(self.batch.lanes.values())

    def landed(self):
        return self.branch.split("+")[1:]

    def ending(self, id, outcome="finished"):
        attempt = self.batch.work_item(id).last_attempt
        # The work, and what it has taken in already.
        commits = {".": f"{id}@{attempt.number}" + (f"+{self.branch}" if attempt.role == "merger" else "")}
        hold = "login" if outcome == "held" else None
        return e.AttemptEnded(
            task_id=id, attempt=attempt.number, outcome=outcome, reason=outcome, commits=commits, hold=hold
        )

    def advise(self, id, remedy="restart"):
        advice = Advice(cause="the cause", remedy=remedy)
        self.feed(
            e.AdviceGiven(task_id=id, attempt=self.batch.work_item(id).last_attempt.number, advice=advice)
        )

    def review(self, id, verdict):
        """The answer of the reviewer of its changes to existing tests, whose attempt then has to `end`."""
        said = Verdict(verdict=verdict, summary="the summary")
        commits, passed = {".": id}, verdict == "APPROVE"
        review = Review(kind="suite", step=None, commits=commits, file="", verdict=said, passed=passed)
        self.feed(
            e.ReviewEnded(task_id=id, attempt=self.batch.work_item(id).last_attempt.number, review=review)
        )

    def remedies(self):
        return [event.remedy for event in self.journal if isinstance(event, e.RemedyChosen)]

    def end(self, id, outcome="finished"):
        self.feed(self.ending(id, outcome))

    def chores(self):
        return [action for action in wanted_actions(self.batch) if not isinstance(action, a.RunAttempt)]

    def settle(self, id=None, outcome="finished"):
        """End the task's attempt, and do all that git and the checks would do next."""
        if id:
            self.end(id, outcome)
        while chores := self.chores():
            self.feed(self.perform(chores[0]))

    def perform(self, action):
        batch = self.batch
        match action:
            case a.Rest():
                return e.BatchRested(phase=action.phase)
            case a.Repair():
                return e.Repaired(mended=())
            case a.AwaitRoom():
                return e.TroubleOver(symptom="disk_full")
            case a.Notify():
                return e.Notified(through=action.after + len(batch.notifications.next_run()))
            case a.AddFolders():
                return e.FoldersAdded(task_ids=batch.awaiting_folders, tips=batch.tips)
            case a.SaveWork():
                return e.WorkSaved(task_id=action.task_id, branch="saved", work=action.work, tips=action.work)
            case a.MergeEarlyBase():
                return e.EarlyBaseMerged(task_id=action.task_id, base=self._early_base(action))
            case a.BuildStack():
                return self._stack([queued.id for queued in after_prerequisites(action.queued)])
            case a.Verify():
                commits = dict(action.commits)
                self.checked.append(commits["."])
                results = self.check(set(commits["."].split("+")[1:]))
                if action.task_id:
                    return e.StackChecked(task_id=action.task_id, commits=commits, results=results)
                return e.BaselineChecked(commits=commits, results=results, is_base=action.is_base)
            case a.VerifyOldTests():
                self.checked.append(commit := dict(action.trials[0])["."])
                results = self.check(set(commit.split("+")[1:]))
                return e.OldTestsChecked(
                    task_id=action.task_id, commits=dict(action.commits), results=results
                )
            case a.Land():
                intent = action.intent
                assert self.branch in (batch.tips["."], intent.commits["."])
                self.branch = intent.commits["."]
                return e.StackLanded(
                    task_ids=intent.task_ids, commits=intent.commits, verified=intent.verified
                )

    def clashes_with(self, id, top):
        """Whether the work conflicts with any in `top` that its merger has not seen."""
        seen = self.batch.work_item(id).merge.resolution.get(".", "").split("+")
        return any({id, other} in self.clashes for other in {*top.split("+")} - {*seen})

    def _early_base(self, action):
        top, works = self.branch, {id: dict(work) for id, work in action.works}
        for id in works:
            top = "" if not top or self.clashes_with(id, top) else f"{top}+{id}"
        return e.EarlyBase(onto=dict(action.onto), works=works, commits={".": top} if top else {})

    def _stack(self, order):
        top, candidates, conflicts = self.branch, [], {}
        for id in order:
            if not {*self.batch.builds_on(id)} <= {each.task_id for each in candidates}:
                continue
            if not self.clashes_with(id, top):
                gone = getattr(a.QueuedWork.of(self.batch, id).source, "removals", ())
                top = "+".join([*(each for each in top.split("+") if each not in gone), id])
                candidates.append(self._candidate(id, top))
            elif not candidates:
                conflicts[id] = self.conflicting_files(id, top)
        return e.StackBuilt(onto=self.batch.tips, order=order, candidates=candidates, conflicts=conflicts)

    def conflicting_files(self, id, top):
        scope = self.batch.tasks[id].task.file_scope if id in self.batch.tasks else ()
        return scope[:1] or ["file"]

    def _candidate(self, id, top):
        if id not in self.test_editors or id in self.batch.tasks[id].suite.approved_edits:
            return e.MergeCandidate(task_id=id, commits={".": top})
        old = [{".": f"{top}+old-{id}"}]
        return e.MergeCandidate(
            task_id=id, commits={".": top}, unapproved={"test_it.py": id}, with_old_tests=old
        )


def report_of(project, simulation):
    workspace = Workspace.find(project.root)
    workspace.runtime.mkdir()
    with Journal.open(workspace.journal, write=True) as journal:
        journal.append("b", simulation.journal)
    return batch_report(workspace, "b", lambda: None)
