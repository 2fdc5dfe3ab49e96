"""When the machine or the cluster fails an attempt."""

from taskplane_supervisor.symptoms import Playbook

# Such a loss is no fault of the task, but a task that keeps causing one must still end.
MOST_LOSSES = 10

BOOKS = (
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
        warns_worker=True,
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
        warns_worker=True,
    ),
    Playbook(
        symptom="unfit_node",
        diagnosis="it could not get going on that node, and another is yet to be tried",
        remedy="restart",
        tier="safe",
        times=MOST_LOSSES,
        blames_node=True,
    ),
    Playbook(
        symptom="lost_head",
        diagnosis="the cluster cannot be reached, so its lanes wait",
        remedy="wait",
        tier="always",
        times=MOST_LOSSES,
    ),
)
