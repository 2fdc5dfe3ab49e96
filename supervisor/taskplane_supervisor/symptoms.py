"""The kinds of failure. Each has one playbook in `playbooks.py`. The journal stores these names."""

from typing import Literal

Symptom = Literal[
    # A worker's attempt.
    "crashed", "stalled", "overtime", "red_merge", "no_progress", "gave_up",
    # The machine or the cluster.
    "interrupted", "lost_worktree", "stale_lock", "disk_full", "lost_node", "unfit_node", "lost_head",
    # Merges.
    "conflict", "merger_timeout", "merger_crashed", "unresolved", "merge_error", "unlanded", "reverted",
    # Reviews and questions.
    "review_deadlock", "no_verdict", "reviewer_failed", "rejected", "test_failed", "question",
    "segment_wanted",
    # The whole batch.
    "lost_branch", "stale_ref_lock", "config_edited", "config_broken",
    "unknown",
]  # fmt: skip
