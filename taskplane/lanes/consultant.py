"""A consultation's attempt: one of a project's roles reads the code, and answers."""

from typing import cast

from taskplane.agents.roles import ROLES, VERIFIER, advisor
from taskplane.batch.commission import Answer
from taskplane.batch.events import AnswerGiven
from taskplane.batch.settlements import Settlement
from taskplane.lanes.bench import Bench, Setback
from taskplane.lanes.brief import Brief
from taskplane.lanes.caller import Caller
from taskplane.lanes.judge import ask_judge, patch_facts
from taskplane.model import Model


def consult(bench: Bench) -> str:
    job, asked = bench.job, bench.job.consultation
    assert asked
    role = advisor(asked.role) if asked.is_extension else ROLES[asked.role]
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
    brief = Brief(
        role, job.seats[role.name], job.task.repos[0], facts, judged=commits, template="consultation"
    )

    def fault_of(answer: Model) -> str | None:
        orders = bench.orders()
        return answer.fault(orders.contracts, orders.amended) if isinstance(answer, Settlement) else None

    ruling = ask_judge(bench, Caller(bench), brief, role.answer, fault_of)
    if not (answer := cast("Answer | None", ruling.answer)):
        raise Setback("gave_up", ruling.complaint)
    bench.report(AnswerGiven, answer=answer)
    bench.transcript.note(f"The answer: {answer.gist}")
    return ""
