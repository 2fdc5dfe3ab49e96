"""The playbook for each symptom: its likely cause, and how to recover from it.

To add a playbook:
1. Add its symptom to `Symptom` in `symptoms.py`, and an entry to `PLAYBOOKS` below.
2. Report the symptom with its *evidence*, the text that says what happened. In a lane, raise
   `AttemptAborted(symptom, evidence)`: `runner/roles/worker/attempt.py` does that for a worker's failed call,
   and `runner/calls/retries.py` for a call in any role. The engine sends a `TroubleSeen` event instead.
3. If no remedy fits, add one to `remedies.py`, and carry it out in `core/decisions/recovery.py`.
4. Run `make docs`.
"""

from dataclasses import dataclass
from typing import Literal

from taskplane_supervisor.autonomy import RiskTier
from taskplane_supervisor.remedies import Remedy
from taskplane_supervisor.symptoms import Symptom

# A task is not to blame when the machine fails its attempt, but one that keeps causing that must still end.
MAX_LOSSES = 10


@dataclass(frozen=True)
class Playbook:
    diagnosis: str  # The operator reads this as the reason for the remedy.
    remedy: Remedy
    tier: RiskTier
    free_uses: int | None = None  # How often one task may use it. With None, each use costs a retry instead.
    # The playbook that applies when the free uses are spent. The journal keeps the original symptom.
    escalates_to: Symptom | None = None
    merger_symptom: Symptom | None = None  # The playbook that applies when the failure hits a merger.
    # The cause with which the task is held, if the operator must be asked.
    hold: Literal["conflict", "error", "review", "question"] | None = None
    warns_worker: bool = False  # The next worker's prompt includes the evidence, not the diagnosis.
    blames_node: bool = False  # On a cluster, the task tries another node next.
    is_narrated: bool = False  # The live output shows the remedy, because no event after it would.


PLAYBOOKS: dict[Symptom, Playbook] = {
    # A worker's attempt fails.
    "crashed": Playbook(
        "the attempt crashed; its work is saved, and STATUS.md says where to continue",
        remedy="restart",
        tier="safe",
        merger_symptom="merger_crashed",
        warns_worker=True,
        blames_node=True,
    ),
    "stalled": Playbook(
        "the agent stalled, most likely on a command or a request that never ends",
        remedy="restart",
        tier="safe",
        merger_symptom="merger_crashed",
        warns_worker=True,
        blames_node=True,
    ),
    "overtime": Playbook(
        "one call outlasted maxWorkerMinutes, and may be going in circles",
        remedy="restart",
        tier="safe",
        merger_symptom="merger_timeout",
        warns_worker=True,
    ),
    "red_merge": Playbook(
        "the work fails a check on the merged tree, which its worker can fix", remedy="restart", tier="safe"
    ),
    "no_progress": Playbook(
        "several calls made no progress, so another needs a new approach",
        remedy="guide",
        tier="safe",
        warns_worker=True,
    ),
    "gave_up": Playbook(
        "the agent cannot run as it is configured, which no restart changes",
        remedy="fail",
        tier="always",
        merger_symptom="unresolved",
        warns_worker=True,
        blames_node=True,
    ),
    "unknown": Playbook(
        "no playbook matches",
        remedy="consult",
        tier="safe",
        merger_symptom="unresolved",
        warns_worker=True,
        blames_node=True,
    ),
    # The machine or the cluster fails an attempt.
    "interrupted": Playbook(
        "its runner was lost, as with the tmux server or in a reboot",
        remedy="restart",
        tier="safe",
        free_uses=MAX_LOSSES,
    ),
    "lost_worktree": Playbook(
        "its worktree was deleted; what it had committed is still in git",
        remedy="restart",
        tier="safe",
        free_uses=MAX_LOSSES,
        warns_worker=True,
    ),
    "stale_lock": Playbook(
        "a git command died in its worktree, and left a lock that nothing holds",
        remedy="restart",
        tier="safe",
        free_uses=MAX_LOSSES,
    ),
    "disk_full": Playbook(
        "the disk is full, so the failure is not the task's",
        remedy="wait",
        tier="always",
        free_uses=MAX_LOSSES,
    ),
    "lost_node": Playbook(
        "its node is gone or has failed; what it had committed is safe on your machine",
        remedy="restart",
        tier="safe",
        free_uses=MAX_LOSSES,
        warns_worker=True,
    ),
    "unfit_node": Playbook(
        "it could not start on that node, and another has not been tried",
        remedy="restart",
        tier="safe",
        free_uses=MAX_LOSSES,
        blames_node=True,
    ),
    "lost_head": Playbook(
        "the cluster cannot be reached, so its lanes wait", remedy="wait", tier="always", free_uses=MAX_LOSSES
    ),
    # Finished work does not merge, or does not stay merged.
    "conflict": Playbook(
        "it changed the same lines as a task that has landed", remedy="merge", tier="safe", free_uses=100
    ),
    "merger_timeout": Playbook(
        "the merger ran out of time, and git shows that it had not finished",
        remedy="merge-longer",
        tier="safe",
        free_uses=1,
        escalates_to="unresolved",
        hold="conflict",
        is_narrated=True,
    ),
    "merger_crashed": Playbook(
        "the merger failed before it could say whether the conflict can be resolved",
        remedy="merge",
        tier="safe",
        free_uses=1,
        escalates_to="unresolved",
        hold="conflict",
        is_narrated=True,
    ),
    "unresolved": Playbook(
        "the merger could not combine both sides; the worker could adapt its work to what landed",
        remedy="restart",
        tier="bold",
        hold="conflict",
    ),
    "merge_error": Playbook(
        "git could not make the merge, although nothing conflicts",
        remedy="merge",
        tier="safe",
        free_uses=2,
        hold="error",
        is_narrated=True,
    ),
    "unlanded": Playbook(
        "someone moved the orch branch, and its work is no longer there",
        remedy="merge",
        tier="bold",
        free_uses=3,
        is_narrated=True,
    ),
    "reverted": Playbook(
        "someone undid its work on the orch branch on purpose", remedy="fail", tier="always"
    ),
    # A reviewer objects, or a worker needs a decision.
    "review_deadlock": Playbook(
        "its worker and its reviewer cannot agree", remedy="guide", tier="bold", hold="review"
    ),
    "no_verdict": Playbook(
        "the reviewer gave no usable answer, which is not the worker's failure",
        remedy="restart",
        tier="bold",
        hold="review",
    ),
    "reviewer_failed": Playbook(
        "the reviewer gave no verdict on its changes to existing tests, so it cannot land",
        remedy="merge",
        tier="safe",
        free_uses=1,
        hold="review",
        is_narrated=True,
    ),
    "rejected": Playbook(
        "the reviewer says that the task should not be done in this way",
        remedy="fail",
        tier="operator",
        hold="review",
    ),
    "test_failed": Playbook(
        "a child has not passed its acceptance test, whose findings a new worker can fix",
        remedy="restart",
        tier="safe",
    ),
    "question": Playbook(
        "its worker needs a decision",
        remedy="guide",
        tier="bold",
        hold="question",
        warns_worker=True,
    ),
    "segment_wanted": Playbook(
        "its worker needs a change in another repository; a restart declines that",
        remedy="add-segment",
        tier="bold",
        free_uses=10,
    ),
    # The failure concerns the whole batch.
    "lost_branch": Playbook(
        "the orch branch was deleted; the journal knows its last commit",
        remedy="repair",
        tier="safe",
        free_uses=3,
    ),
    "stale_ref_lock": Playbook(
        "a git command died while it moved one of the batch's refs, and left its lock",
        remedy="repair",
        tier="safe",
        free_uses=3,
    ),
    "config_edited": Playbook("the config was edited while the batch runs", remedy="reload", tier="always"),
    "config_broken": Playbook("the config as it is now cannot be used", remedy="keep", tier="always"),
}
