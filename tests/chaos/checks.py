"""What must hold after a batch, whatever was killed. Each check yields its violations."""

import json
from collections import Counter, defaultdict

from support.project import TASKPLANE, eventually

from chaos.diary import calls_in, read_diary
from chaos.workload import SECRET


class Evidence:
    def __init__(self, project, tasks, checkout):
        self.project, self.tasks, self.checkout = project, {task.id: task for task in tasks}, checkout
        self.repositories = project.repos  # The first holds the task folders.
        self.diary, self.status = read_diary(project), project.json("orch-status")
        self.branch = self.status["orchBranch"]
        self.events = list(map(json.loads, project.exec(*TASKPLANE, "events", "--json").stdout.splitlines()))

    def git(self, repository, *arguments):
        return self.project.git("-C", str(repository), *arguments).splitlines()

    def said(self, verb, task):
        return [word for each in self.diary if (each.verb, each.task) == (verb, task) for word in each.words]


def each_task_lands_once_and_in_order(seen):
    for repository in seen.repositories:
        subjects = seen.git(repository, "log", "--first-parent", "--reverse", "--format=%s", seen.branch)
        order = [subject.split()[1].rstrip(":") for subject in subjects if subject.startswith("Merge ")]
        here = [
            id for id, task in seen.tasks.items() if repository in (seen.repositories[0], *task.repositories)
        ]
        if sorted(order) != sorted(here):
            yield f"{order} landed, and not {here}"
            continue
        for place, id in enumerate(order):
            if late := {*seen.tasks[id].after} & {*order[place:]}:
                yield f"{id} landed before {late}"


def no_work_lands_before_its_task(seen):
    """A dependent that started early has its prerequisite's commits, and must not bring them along."""
    for repository in seen.repositories:
        log = seen.git(repository, "log", "--first-parent", "--reverse", "--format=%H %s", seen.branch)
        landed = set()
        for commit, *subject in map(str.split, log):
            if subject[0] == "Merge":
                landed.add(subject[1].rstrip(":"))
            folders = seen.git(repository, "ls-tree", "--name-only", commit, "out/")
            if early := {folder.removeprefix("out/") for folder in folders} - landed:
                yield f"{commit} has the work of {sorted(early)}, which had not landed"


def each_worker_finds_all_earlier_work(seen):
    written = defaultdict(set)
    for entry in seen.diary:
        task = seen.tasks[entry.task]
        if entry.verb == "wrote":
            written[task.id].update(entry.words)
        elif entry.verb == "sees":
            expected = written[task.id].union(*(seen.said("wrote", id) for id in task.after))
            if missing := expected - {*entry.words}:
                yield f"worker {entry.call} of {task.id} did not find {sorted(missing)}"


def the_result_has_all_work(seen):
    for id, task in seen.tasks.items():
        # Each file holds its own path.
        grep = ("grep", "-h", "", seen.branch, "--", "out", "shared")
        lines = [line for repository in task.repositories for line in seen.git(repository, *grep)]
        if missing := {*seen.said("wrote", id)} - {*lines}:
            yield f"the result lacks {sorted(missing)}"
        if len({*seen.said("starts", id)}) != task.pieces:
            yield f"{id} landed with steps undone"
        if task.trait in ("clashing", "careless") and lines.count(id) != len(task.repositories):
            yield f"{id} is {lines.count(id)} times in the shared files"
        if task.trait == "reviewed" and not any(line.startswith(f"out/{id}/polish") for line in lines):
            yield f"{id} landed without what its review asked for"


def no_ticked_step_is_done_again(seen):
    ticked = set()
    for entry in seen.diary:
        step = (entry.task, *entry.words)
        if entry.verb == "ticked":
            ticked.add(step)
        elif entry.verb == "starts" and step in ticked:
            yield f"worker {entry.call} did step {step} again"


def no_worker_is_called_without_cause(seen):
    """A worker may find nothing to do only after a call whose end a kill hid, or after a repair to check."""
    roles, finished, in_turn, started, excused = {}, set(), set(), Counter(), Counter()
    for event in seen.events:
        id = event.get("taskId")
        match event:
            case {"type": "call_started", "role": "worker"}:
                if id in finished:
                    yield f"a worker was called for {id} after it had finished"
                in_turn.add(id)
                started[id] += 1
            case {"type": "remarked", "advice": str(advice)} if advice.startswith("Check the work again"):
                excused[id] += 1
            case {"type": "turn_ended"}:
                in_turn.discard(id)
            case {"type": "attempt_ended", "outcome": outcome}:
                excused[id] += id in in_turn and outcome in ("crashed", "interrupted")
                in_turn.discard(id)
                if outcome == "finished" and roles[id] == "worker":
                    finished.add(id)
            case {"type": "task_assigned", "role": role}:
                roles[id] = role
            case {"type": "merge_rejected"}:
                finished.discard(id)
                if seen.tasks[id].trait != "red":
                    yield f"the queue sent {id} back, which was sound"
    workers = [call for call in calls_in(seen.diary) if call.role == "worker"]
    for id in Counter(call.task for call in workers) - started:
        yield f"{id} had calls that the journal does not know"
    for id in Counter(call.task for call in workers if call.was_idle) - excused:
        yield f"a worker was called for {id} with nothing to do"


def every_setback_is_understood(seen):
    """Recovering by luck, as through the supervisor agent, is not enough."""
    for event in seen.events:
        match event:
            case {"type": "attempt_ended", "outcome": "finished" | "interrupted" | "segment_wanted"}:
                pass
            case {"type": "attempt_ended", "outcome": "crashed"} if "killed by signal 9" in event["reason"]:
                pass
            case {"outcome": "no_progress", "taskId": id} if seen.tasks[id].trait == "stuck":
                pass
            case {"type": "attempt_ended"}:
                yield f"an attempt at {event['taskId']} ended as {event['outcome']}: {event['reason']}"


def only_verified_commits_land(seen):
    if not seen.status["verified"]:
        yield "the batch calls itself unverified"
    passed = (seen.project.control / "verified").read_text().split()
    for repository in seen.repositories:
        tips = seen.git(repository, "log", "--walk-reflogs", "--format=%H", seen.branch)
        for tip in {*tips, *seen.git(repository, "rev-parse", seen.branch)} - {*passed}:
            if [tip] != seen.git(repository, "rev-parse", "main"):
                yield f"the orch branch was at {tip}, which never passed the check"


def a_task_has_one_agent_at_a_time(seen):
    latest = {}
    for entry in seen.diary:
        if entry.verb == "began":
            latest[entry.task] = entry.call
        elif entry.verb == "meets" or entry.call != latest[entry.task]:
            yield f"{entry.task} had two live agents: {entry}"


def the_checkout_is_untouched(seen):
    now = seen.project.checkout()
    for path in now.keys() | seen.checkout.keys():
        if now.get(path) != seen.checkout.get(path):
            yield f"the operator's {path} has changed"


def no_mistake_lands(seen):
    for repository in seen.repositories:
        if any(SECRET in line for line in seen.git(repository, "log", "-p", "-m", seen.branch)):
            yield "the secret is in the orch branch's history"
        files = seen.git(repository, "ls-tree", "--name-only", seen.branch)
        yield from (f"{name} has landed" for name in files if name.startswith("marked-"))
        if "agent@example.com" in seen.git(repository, "log", "--first-parent", "--format=%ae", seen.branch):
            yield "a merge was made under the identity that an agent configured"
        yield from (f"the tag {name} was made" for name in seen.git(repository, "tag"))
        if "agent" in "".join(seen.git(repository, "config", "--get-regexp", "^user")).lower():
            yield "an agent has changed the user's config"


def git_is_sound(seen):
    for repository in seen.repositories:
        done = seen.project.exec("git", "fsck", "--strict", "--no-dangling", cwd=repository)
        if done.returncode or done.stdout or done.stderr:
            yield f"git fsck: {done.stdout}{done.stderr}"


def nothing_is_left(seen):
    try:
        eventually(lambda: not seen.project.processes(), 20)
    except AssertionError:
        yield f"processes are left: {seen.project.command_lines()}"
    for repository in seen.repositories:
        branches = seen.git(repository, "branch", "--format=%(refname:short)")
        locks = (repository / ".git").rglob("*.lock")
        left = [
            *seen.git(repository, "worktree", "list")[1:],
            *repository.glob(".worktrees"),
            *repository.glob(".git/taskplane/*"),
            *seen.git(repository, "for-each-ref", "refs/taskplane/*/*/borrowed", "refs/taskplane/*/*/start"),
            *({*branches} - {"main", seen.branch}),
            *(lock for lock in locks if lock.name != "taskplane.lock"),
        ]
        yield from (f"{each} is left" for each in left)


def no_log_has_a_traceback(seen):
    for log in (seen.project.root / ".pi/runtime").rglob("*.log"):
        if "Traceback" in log.read_text(errors="replace"):
            yield f"{log} has a traceback"


CHECKS = (
    each_task_lands_once_and_in_order,
    no_work_lands_before_its_task,
    each_worker_finds_all_earlier_work,
    the_result_has_all_work,
    no_ticked_step_is_done_again,
    no_worker_is_called_without_cause,
    every_setback_is_understood,
    only_verified_commits_land,
    a_task_has_one_agent_at_a_time,
    the_checkout_is_untouched,
    no_mistake_lands,
    git_is_sound,
    nothing_is_left,
    no_log_has_a_traceback,
)
