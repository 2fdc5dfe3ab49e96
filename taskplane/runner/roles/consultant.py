"""A consultation's attempt: one of a project's roles reads the code, and answers."""

from typing import cast

from taskplane.agents.roles import ROLES, VERIFIER, extension_role
from taskplane.core.crossrepo.contract_checks import answer_problem
from taskplane.core.crossrepo.coordinator_answers import CoordinatorAnswer
from taskplane.core.events import AnswerGiven
from taskplane.core.projects.request import ConsultationAnswer
from taskplane.runner.attempt_context import AttemptAborted, AttemptContext
from taskplane.runner.calls.call_spec import CallSpec
from taskplane.runner.calls.read_only_call import ask_judge, patch_facts
from taskplane.runner.calls.retries import RetryingCaller
from taskplane.runner.job import ConsultantJob
from taskplane.util.model import Model


def consult(bench: AttemptContext[ConsultantJob]) -> str:
    job, asked = bench.job, bench.job.consultation
    role = extension_role(asked.role) if asked.is_extension else ROLES[asked.role]
    commits = {repo: tree.tip for repo, tree in bench.trees.items()}
    assert role.answer
    own = {"TASKPLANE_GOAL": asked.goal, "TASKPLANE_CHILD": asked.child}
    bench.variables = {"TASKPLANE_TASK_ID": "", "TASKPLANE_TASK_DIR": "", **own}
    for tree in bench.trees.values():
        tree.reset(tree.tip)
    if role is VERIFIER:  # It alone may want to run the work, and setup can take minutes.
        bench.provision()
    else:
        bench.check_out_references()
    bench.begin()
    facts = {
        "asked": asked,
        "roster": job.roster,
        **(patch_facts(bench, job.bases) if asked.sees_work else {}),
    }
    brief = CallSpec(
        role, job.seats[role.name], job.subject.repos[0], facts, judged=commits, template="consultation"
    )

    def fault_of(answer: Model) -> str | None:
        orders = bench.orders()
        return (
            answer_problem(answer, orders.contracts, orders.amended)
            if isinstance(answer, CoordinatorAnswer)
            else None
        )

    ruling = ask_judge(bench, RetryingCaller(bench), brief, role.answer, fault_of)
    if not (answer := cast("ConsultationAnswer | None", ruling.answer)):
        raise AttemptAborted("gave_up", ruling.complaint)
    bench.report(AnswerGiven, answer=answer)
    bench.transcript.note(f"The answer: {answer.gist}")
    return ""
