"""What can go wrong, and the form of the playbook that each symptom has."""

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
    "reviewer_failed",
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


@dataclass(frozen=True)
class Playbook:
    symptom: Symptom
    diagnosis: str
    remedy: Remedy
    tier: Tier
    times: int | None = None  # How often it is free for one task. None: each use costs a retry.
    then: Symptom | None = None  # What it counts as once those are used up.
    in_merger: Symptom | None = None  # What it counts as when it befalls a merger.
    hold: Literal["conflict", "error", "review", "question"] | None = None  # Why its task waits, if it must.
    warns_worker: bool = False  # The next worker hears the evidence.
    blames_node: bool = False  # On a cluster, the task tries another node next.
    is_narrated: bool = False  # The operator is told of the remedy, as no event that follows it is news.
