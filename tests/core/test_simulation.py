"""Random batches through a storm of faults, and then through calm, in which every one must end."""

from contextlib import suppress
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.simulation import Simulation, task

from taskplane.core import actions as a
from taskplane.core import events as e
from taskplane.core.models.check_results import CheckResult
from taskplane.core.reducer.apply import replay
from taskplane.core.request_validation import check_request, tasks_to_revert
from taskplane.core.wanted_actions import wanted_actions
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError
from taskplane.views.status import StatusCache, batch_status
from taskplane.worktrees.run_paths import RunPaths
from taskplane_supervisor.autonomy import allows

pytestmark = pytest.mark.quick

LEVELS = ["supervised", "autonomous", "interactive"]
LOSSES = ["interrupted", "lost_worktree", "stale_lock", "disk_full", "stopped"]
FAULTS = ["crashed", "stalled", "overtime", "gave_up", "unknown", *LOSSES]
WORKERS_FAULTS = ["no_progress", "review_deadlock", "no_verdict", "rejected", "question", "held"]
MOVES = ["act"] * 8 + ["fail"] * 3 + ["lose outcome", "repeat", "restart", "operate", "answer", "break"]
MOST_CALM_STEPS = 5000


@dataclass
class World:
    tasks: list
    suite: list  # Each test: whether it fails on the base, and the groups of tasks that each flip it.
    clashes: list
    options: dict
    test_editors: dict  # Whether each of them fails with the tests as they were.

    def failing(self, tree):
        flips = (red + sum(group <= {*tree} for group in groups) for red, groups in self.suite)
        return {f"t{n}" for n, count in enumerate(flips) if count % 2}

    def check(self, tree):
        silenced = (f"old-{id}" for id, fails in self.test_editors.items() if fails)
        names = (*self.failing(tree), *tree.intersection(silenced))
        return [CheckResult(command="test", status="failed" if names else "passed", failed_tests=names)]


@st.composite
def worlds(draw):
    ids = [f"A-{n}" for n in range(draw(st.integers(1, 12)))]
    tasks = [
        task(
            id,
            after=draw(st.lists(st.sampled_from(ids[:n]), max_size=2, unique=True)) if n else (),
            scope=draw(st.lists(st.sampled_from(["a.py", "b.py"]), max_size=1)),
        )
        for n, id in enumerate(ids)
    ]
    group = st.sets(st.sampled_from(ids), min_size=1, max_size=2)
    options = {
        "lanes": st.integers(1, 6),
        "schedule": st.sampled_from(["eager", "eager", "waves"]),
        "assignment": st.fixed_dictionaries(
            {
                "strategy": st.sampled_from(["affinity-first", "exclusive"]),
                "earlyStartDepth": st.integers(0, 4),
            }
        ),
        "verification": st.fixed_dictionaries({"mode": st.sampled_from(["permissive", "strict"])}),
        "failure": st.fixed_dictionaries({"maxRetries": st.integers(0, 2)}),
        "supervisor": st.fixed_dictionaries({"autonomy": st.sampled_from(LEVELS), "notify": st.just("true")}),
    }
    chosen = draw(st.fixed_dictionaries(options))
    is_red = st.booleans() if chosen["verification"]["mode"] == "permissive" else st.just(False)
    return World(
        tasks,
        draw(st.lists(st.tuples(is_red, st.lists(group, min_size=1, max_size=3)), max_size=4)),
        draw(st.lists(group, max_size=4)),
        chosen,
        draw(st.dictionaries(st.sampled_from(ids), st.booleans(), max_size=3)),
    )


class Run:
    def __init__(self, world):
        self.world, self.outcomes = world, []
        faults = {"clashes": world.clashes, "test_editors": world.test_editors}
        self.sim = Simulation(*world.tasks, check=world.check, **faults, **world.options)

    def move(self, kind, rng):
        sim, actions = self.sim, wanted_actions(self.sim.batch)
        if kind == "restart":
            sim.restart()
        elif kind == "repeat" and self.outcomes:  # A report that comes twice, or late.
            self.feed(rng.choice(self.outcomes[-8:]))
        elif kind in ("operate", "answer"):
            self.request(rng.choice((kind == "answer" and self.answers()) or self.requests(rng)))
        elif kind == "break":
            self.feed(e.TroubleSeen(trouble=e.Trouble(symptom="disk_full", evidence="full")))
        elif actions and kind == "lose outcome":  # The engine dies before it can journal it.
            self.outcome(rng.choice(actions), rng)
            sim.restart()
        elif actions:
            self.feed(outcome := self.outcome(rng.choice(actions), rng, fails=kind == "fail"))
            if not isinstance(outcome, e.ActionFailed):
                self.outcomes.append(outcome)

    def outcome(self, action, rng, fails=False):
        sim, before = self.sim, self.sim.branch
        if isinstance(action, a.RunAttempt):
            state = sim.batch.work_item(action.task_id)
            if state.last_attempt.role == "supervisor" and not fails:
                sim.advise(action.task_id, rng.choice(["restart", "restart", "start-over", "skip", "fail"]))
            if state.last_attempt.role == "reviewer" and not fails:
                assert self.world.test_editors[action.task_id], "a reviewer was paid for nothing"
                sim.review(action.task_id, rng.choice(["APPROVE", "APPROVE", "REVISE"]))
            if not fails:
                return sim.ending(action.task_id)
            role = "reviewer" if state.last_attempt.role == "worker" else state.last_attempt.role
            call = {"role": role, "agent": "x", "model": "", "steerable": False}
            self.feed(e.CallStarted(task_id=action.task_id, attempt=action.attempt, **call))
            return sim.ending(
                action.task_id, rng.choice(FAULTS + WORKERS_FAULTS * (state.last_attempt.role == "worker"))
            )
        if fails and isinstance(action, a.Land | a.SaveWork) and sim.branch == sim.batch.tips["."]:
            symptom = rng.choice(["lost_branch", "stale_ref_lock", None])
            return e.ActionFailed(action=type(action).__name__, reason="git failed", symptom=symptom)
        outcome = sim.perform(action)
        if sim.branch != before:
            assert sim.branch in sim.checked, "an unverified commit landed"
            assert self.world.failing(sim.landed()) <= self.world.failing(before.split("+"))
            assert sim.batch.queue.intent.verified == (not self.world.failing(sim.landed()))
            for id in sim.batch.queue.intent.task_ids:
                below = sim.landed()[: sim.landed().index(id)]
                assert {*sim.batch.builds_on(id)} <= {*below}, "it landed without the work that it started on"
                needs_approval = self.world.test_editors.get(id)
                assert not needs_approval or sim.batch.tasks[id].suite.approved_edits, (
                    "a silenced test landed"
                )
            self.check_order(before.split("+")[1:])
        return outcome

    def check_order(self, earlier):
        landed, journal = self.sim.landed(), self.sim.journal
        assert landed[: len(earlier)] == earlier and len({*landed}) == len(landed), "something landed twice"
        skipped = {event.task_id for event in journal if isinstance(event, e.TaskSkipped)}
        for n, id in enumerate(landed):
            assert {*self.sim.batch.tasks[id].task.dependencies} <= {*landed[:n], *skipped}

    def feed(self, event):
        batch, known = self.sim.batch, len(self.sim.journal)
        self.sim.feed(event)
        for each in self.sim.journal[known:]:
            if isinstance(each, e.RemedyChosen) and each.by != e.OPERATOR:
                assert each.remedy != "skip"
                if batch.recovery.autonomy == "interactive" and each.task_id not in batch.operator_merges:
                    assert each.remedy in ("fail", "wait") or each.by == e.SUPERVISOR
        assert not any(
            allows(batch.recovery.autonomy, question.tier) for question in batch.recovery.questions.values()
        )
        assert all(
            batch.tasks[q.task_id].stage == "held" for q in batch.recovery.questions.values() if q.task_id
        )
        assert len({*batch.lanes.values()}) == len(batch.lanes), "a task is in two lanes"
        for state in batch.started_tasks:
            assert state.id in batch.lanes.values() or not batch.lost_prerequisite(state), (
                "it was not stopped"
            )

    def request(self, event):
        with suppress(UserError):
            check_request(self.sim.batch, event)
            self.feed(event)

    def answers(self):
        questions = self.sim.batch.recovery.questions.values()
        return [
            e.QuestionAnswered(id=each.id, choice=choice) for each in questions for choice in each.options
        ]

    def requests(self, rng):
        batch = self.sim.batch
        id = rng.choice(list(batch.tasks))
        return [
            e.BatchPaused(),
            e.BatchResumed(force=True),
            e.BatchAborted(),
            e.SettingsChanged(config=batch.config),
            e.AutonomyChanged(level=rng.choice(LEVELS)),
            e.RepairRequested(findings=()),
            e.TaskRetried(task_id=id, fresh=rng.random() < 0.5),
            e.TaskSkipped(task_id=id),
        ]


@settings(
    max_examples=400, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
@given(worlds(), st.integers(0, 250), st.randoms(use_true_random=True))
def test_nothing_lands_twice_unverified_or_too_early_and_every_run_ends(world, storm, rng):
    run = Run(world)
    for _ in range(storm):
        run.move(rng.choice(MOVES), rng)
    run.request(e.BatchResumed(force=True))
    for _ in range(MOST_CALM_STEPS):
        if not wanted_actions(run.sim.batch):
            break
        run.move("act", rng)

    sim = run.sim
    batch, statuses = sim.batch, sim.batch.statuses()
    assert (
        batch.idle and not batch.notifications.waiting and not {"running", "merging"} & {*statuses.values()}
    )
    assert sorted(sim.landed()) == sorted(id for id in statuses if statuses[id] == "succeeded")
    assert {id for id in statuses if statuses[id] == "pending"} <= batch.waiting_behind("held").keys(), (
        "it stopped early"
    )
    assert not any(state.unsaved for state in batch.tasks.values())
    for id, state in batch.tasks.items():
        assert state.stage != "held" or state.hold == "checks" or batch.recovery.question_about(id)
    tree = set()
    for event in sim.journal:
        if isinstance(event, e.TaskLanded):
            assert event.task_id not in tree
            tree.add(event.task_id)
        elif isinstance(event, e.MergeRejected) and not event.verdict:
            assert world.failing(tree | {event.task_id}) - world.failing(tree), "an innocent task was blamed"
    assert vars(replay(sim.journal)) == vars(batch)


class Week(Run):
    """Its operator also adds, rejects and syncs."""

    def requests(self, rng):
        batch, time = self.sim.batch, len(self.sim.journal)
        id, staged = rng.choice(list(batch.tasks)), batch.start.origins["."].staged_commit
        new = task(f"B-{time}", after=[id] * rng.randint(0, 1))
        own = [
            e.TasksRequested(tasks=[new], waves=[[new.id]], staged_before=staged, staged_commit=f"s{time}"),
            e.SyncRequested(id=batch.new_merge_id("sync"), ref="main", commits={".": "m"}, work={".": "m"}),
            *(
                kind(task_id=each)
                for each in batch.operator_merges
                for kind in (e.TaskRetried, e.TaskSkipped)
            ),
        ]
        with suppress(UserError):
            removal = e.TaskRemoval(merges={}, undo={}, redo={".": f"redo@{time}"})
            removals = dict.fromkeys(tasks_to_revert(batch, batch.tasks[id]), removal)
            errand = batch.new_merge_id(f"reject-{id}")
            own += [e.TaskRejected(id=errand, task_id=id, reason="no", removals=removals)] * 8
        return [each.model_copy(update={"time": time}) for each in (*super().requests(rng), *own)]

    def check_order(self, earlier):
        landed, batch = self.sim.landed(), self.sim.batch
        skipped = {event.task_id for event in self.sim.journal if isinstance(event, e.TaskSkipped)}
        assert len({*landed}) == len(landed)
        for id in landed:
            assert {needed.id for needed in batch.dependencies(id)} <= {*landed, *skipped}, (
                "it lacks what it builds on"
            )


@settings(
    max_examples=300, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
@given(worlds(), st.integers(50, 300), st.booleans(), st.randoms(use_true_random=True))
def test_the_branch_holds_just_what_has_succeeded_whatever_is_added_rejected_or_synced(
    world, storm, merger_has_work, rng
):
    if merger_has_work:
        world.clashes += [{"sync", "A-0"}, {"reject-A-0", "A-1"}]
    run = Week(world)
    for _ in range(storm):
        run.move(rng.choice([*MOVES, *["act"] * 12, "operate", "operate"]), rng)
    run.request(e.BatchResumed(force=True))
    for _ in range(MOST_CALM_STEPS):
        if not wanted_actions(run.sim.batch):
            break
        run.move("act", rng)

    batch = run.sim.batch
    stages = {id: state.stage for id, state in batch.work_items.items()}
    assert batch.idle and not batch.awaiting_folders
    assert {*run.sim.landed()} == {id for id in stages if stages[id] == "succeeded"}
    waiting = {id for id, status in batch.statuses().items() if status in ("pending", "running", "merging")}
    assert waiting <= {*batch.waiting_behind("held"), *batch.withheld}, "it stopped early"
    assert {state.stage for state in batch.open_operator_merges} <= {"held"}
    assert not any(state.unsaved for state in batch.tasks.values())
    assert vars(replay(run.sim.journal)) == vars(batch)


@settings(
    max_examples=40, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
@given(worlds(), st.randoms(use_true_random=True))
def test_what_is_kept_at_hand_equals_what_a_look_at_every_task_gives(tmp_path, world, rng):
    (tmp_path / ".git").mkdir(exist_ok=True)
    run, batch, seen = Week(world), None, 0
    layout = RunPaths.of(Workspace(tmp_path), run.sim.batch)
    for _ in range(150):
        run.move(rng.choice([*MOVES, *["act"] * 12, "operate"]), rng)
        if batch is not run.sim.batch:  # The engine was restarted.
            statuses = StatusCache(batch := run.sim.batch, layout)
        statuses.forget(run.sim.journal[seen:])
        seen = len(run.sim.journal)

        assert statuses.status(None) == batch_status(batch, layout, None)
        assert batch.task_index.unblocked == {
            id
            for id, state in batch.tasks.items()
            if state.stage == "pending"
            and all(each.stage in ("succeeded", "skipped") for each in batch.dependencies(id))
        }
