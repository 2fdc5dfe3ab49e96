"""When finished work does not merge, or does not stay merged."""

from taskplane_supervisor.symptoms import Playbook

BOOKS = (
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
        hold="conflict",
        is_narrated=True,
    ),
    Playbook(
        symptom="merger_crashed",
        diagnosis="the merger failed before it could say whether the conflict can be resolved",
        remedy="merge",
        tier="safe",
        times=1,
        then="unresolved",
        hold="conflict",
        is_narrated=True,
    ),
    Playbook(
        symptom="unresolved",
        diagnosis="the merger could not combine both sides; the worker could adapt its work to what landed",
        remedy="restart",
        tier="bold",
        hold="conflict",
    ),
    Playbook(
        symptom="merge_error",
        diagnosis="git could not make the merge, although nothing conflicts",
        remedy="merge",
        tier="safe",
        times=2,
        hold="error",
        is_narrated=True,
    ),
    Playbook(
        symptom="unlanded",
        diagnosis="someone moved the orch branch, and its work is no longer there",
        remedy="merge",
        tier="bold",
        times=3,
        is_narrated=True,
    ),
    Playbook(
        symptom="reverted",
        diagnosis="someone undid its work on the orch branch, which is no accident",
        remedy="fail",
        tier="always",
    ),
)
