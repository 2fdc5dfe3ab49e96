"""When the trouble is no single task's."""

from taskplane_supervisor.symptoms import Playbook

BOOKS = (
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
