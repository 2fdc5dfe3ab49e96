"""When a judge objects, or a worker needs a decision."""

from taskplane_supervisor.symptoms import Playbook

BOOKS = (
    Playbook(
        symptom="review_deadlock",
        diagnosis="its worker and its reviewer do not converge",
        remedy="guide",
        tier="bold",
        hold="review",
    ),
    Playbook(
        symptom="no_verdict",
        diagnosis="the reviewer gave no usable answer, which says nothing of the work",
        remedy="restart",
        tier="bold",
        hold="review",
    ),
    Playbook(
        symptom="reviewer_failed",
        diagnosis="the reviewer gave no verdict on its changes to existing tests, so it cannot land",
        remedy="merge",
        tier="safe",
        times=1,
        hold="review",
        is_narrated=True,
    ),
    Playbook(
        symptom="rejected",
        diagnosis="the reviewer holds that the task should not be done in this way",
        remedy="fail",
        tier="operator",
        hold="review",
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
        hold="question",
        warns_worker=True,
    ),
    Playbook(
        symptom="segment_wanted",
        diagnosis="its worker needs a change in another repository; a restart declines that",
        remedy="add-segment",
        tier="bold",
        times=10,
    ),
)
