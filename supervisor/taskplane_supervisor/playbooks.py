"""What is done about each known symptom."""

from dataclasses import dataclass
from typing import Literal

from taskplane_supervisor.autonomy import Tier
from taskplane_supervisor.remedies import Remedy

Symptom = Literal[
    "crashed",
    "stalled",
    "overtime",
    "red_merge",
    "no_progress",
    "gave_up",
    "interrupted",
    "lost_worktree",
    "stale_lock",
    "disk_full",
    "lost_node",
    "unfit_node",
    "lost_head",
    "conflict",
    "merger_timeout",
    "merger_crashed",
    "unresolved",
    "merge_error",
    "unlanded",
    "reverted",
    "review_deadlock",
    "no_verdict",
    "rejected",
    "test_failed",
    "question",
    "segment_wanted",
    "lost_branch",
    "stale_ref_lock",
    "config_edited",
    "config_broken",
    "unknown",
]

# Such a loss is no fault of the task, but a task that keeps causing one must still end.
MOST_LOSSES = 10


@dataclass(frozen=True)
class Playbook:
    symptom: Symptom
    diagnosis: str
    remedy: Remedy
    tier: Tier
    times: int | None = None  # How often it is free for one task. None: each use costs a retry.
    then: Symptom | None = None  # What it counts as once those are used up.


_WORKERS = (
    Playbook(
        symptom="crashed",
        diagnosis="the attempt crashed; its work is saved, and STATUS.md says where to go on",
        remedy="restart",
        tier="safe",
    ),
    Playbook(
        symptom="stalled",
        diagnosis="the agent stalled, most likely on a command or a request that never ends",
        remedy="restart",
        tier="safe",
    ),
    Playbook(
        symptom="overtime",
        diagnosis="one call outlasted maxWorkerMinutes, and may be going in circles",
        remedy="restart",
        tier="safe",
    ),
    Playbook(
        symptom="red_merge",
        diagnosis="the work fails a check on the merged tree, which its worker can mend",
        remedy="restart",
        tier="safe",
    ),
    Playbook(
        symptom="no_progress",
        diagnosis="several calls got nowhere, so one more of the same would not either",
        remedy="guide",
        tier="safe",
    ),
    Playbook(
        symptom="gave_up",
        diagnosis="the agent cannot run as it is configured, which no restart changes",
        remedy="fail",
        tier="always",
    ),
)

_MACHINE = (
    Playbook(
        symptom="interrupted",
        diagnosis="its runner was lost, as with the tmux server or in a reboot",
        remedy="restart",
        tier="safe",
        times=MOST_LOSSES,
    ),
    Playbook(
        symptom="lost_worktree",
        diagnosis="its worktree was deleted; what it had committed is still in git",
        remedy="restart",
        tier="safe",
        times=MOST_LOSSES,
    ),
    Playbook(
        symptom="stale_lock",
        diagnosis="a git command died in its worktree, and left a lock that nothing holds",
        remedy="restart",
        tier="safe",
        times=MOST_LOSSES,
    ),
    Playbook(
        symptom="disk_full",
        diagnosis="the disk is full, so no failure says anything of the work",
        remedy="wait",
        tier="always",
        times=MOST_LOSSES,
    ),
    Playbook(
        symptom="lost_node",
        diagnosis="its node is gone or has failed; what it had committed has come home",
        remedy="restart",
        tier="safe",
        times=MOST_LOSSES,
    ),
    Playbook(
        symptom="unfit_node",
        diagnosis="it could not get going on that node, and another is yet to be tried",
        remedy="restart",
        tier="safe",
        times=MOST_LOSSES,
    ),
    Playbook(
        symptom="lost_head",
        diagnosis="the cluster cannot be reached, so its lanes wait",
        remedy="wait",
        tier="always",
        times=MOST_LOSSES,
    ),
)

_MERGES = (
    Playbook(
        symptom="conflict",
        diagnosis="it changed the same lines as a task that has landed",
        remedy="merge",
        tier="safe",
        times=100,
    ),
    Playbook(
        symptom="merger_timeout",
        diagnosis="the merger ran out of time, and git shows that it had not finished",
        remedy="merge-longer",
        tier="safe",
        times=1,
        then="unresolved",
    ),
    Playbook(
        symptom="merger_crashed",
        diagnosis="the merger failed before it could say whether the conflict can be resolved",
        remedy="merge",
        tier="safe",
        times=1,
        then="unresolved",
    ),
    Playbook(
        symptom="unresolved",
        diagnosis="the merger could not combine both sides; the worker could adapt its work to what landed",
        remedy="restart",
        tier="bold",
    ),
    Playbook(
        symptom="merge_error",
        diagnosis="git could not make the merge, although nothing conflicts",
        remedy="merge",
        tier="safe",
        times=2,
    ),
    Playbook(
        symptom="unlanded",
        diagnosis="someone moved the orch branch, and its work is no longer there",
        remedy="merge",
        tier="bold",
        times=3,
    ),
    Playbook(
        symptom="reverted",
        diagnosis="someone undid its work on the orch branch, which is no accident",
        remedy="fail",
        tier="always",
    ),
)

_REVIEWS = (
    Playbook(
        symptom="review_deadlock",
        diagnosis="its worker and its reviewer do not converge",
        remedy="guide",
        tier="bold",
    ),
    Playbook(
        symptom="no_verdict",
        diagnosis="the reviewer gave no usable answer, which says nothing of the work",
        remedy="restart",
        tier="bold",
    ),
    Playbook(
        symptom="rejected",
        diagnosis="the reviewer holds that the task should not be done in this way",
        remedy="fail",
        tier="operator",
    ),
    Playbook(
        symptom="test_failed",
        diagnosis="a child has not passed its acceptance test, whose findings a new worker can mend",
        remedy="restart",
        tier="safe",
    ),
    Playbook(
        symptom="question",
        diagnosis="its worker needs a decision, which you can give as the text of a restart",
        remedy="guide",
        tier="bold",
    ),
    Playbook(
        symptom="segment_wanted",
        diagnosis="its worker needs a change in another repository; a restart declines that",
        remedy="add-segment",
        tier="bold",
        times=10,
    ),
)

_BATCH = (
    Playbook(
        symptom="lost_branch",
        diagnosis="the orch branch was deleted; the journal knows its last commit",
        remedy="repair",
        tier="safe",
        times=3,
    ),
    Playbook(
        symptom="stale_ref_lock",
        diagnosis="a git command died while it moved one of the batch's refs, and left its lock",
        remedy="repair",
        tier="safe",
        times=3,
    ),
    Playbook(
        symptom="config_edited",
        diagnosis="the config was edited while the batch runs",
        remedy="reload",
        tier="always",
    ),
    Playbook(
        symptom="config_broken",
        diagnosis="the config as it is now cannot be used",
        remedy="keep",
        tier="always",
    ),
)

PLAYBOOKS = {book.symptom: book for book in (*_WORKERS, *_MACHINE, *_MERGES, *_REVIEWS, *_BATCH)}
COORDINATED = Playbook(
    symptom="question", diagnosis="its worker needs a decision", remedy="refer", tier="always", times=10
)
NO_PLAYBOOK = Playbook(symptom="unknown", diagnosis="no playbook matches", remedy="consult", tier="safe")
