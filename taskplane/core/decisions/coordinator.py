"""In a cross-repository run, what follows from children's plans and from the coordinator's answers."""

from collections.abc import Iterator

from taskplane.core import events as e
from taskplane.core.crossrepo.coordinator_answers import CoordinatorAnswer, CoordinatorQuestion
from taskplane.core.decisions.recovery import act_or_ask
from taskplane.core.state.batch import BatchState
from taskplane.core.state.work_item import SETTLED, ConsultationState
from taskplane.tasks.parse.markdown import one_line, strip_markup
from taskplane_supervisor.policy import Recommendation

_FEWEST_QUOTED_WORDS = 3


def after_planning(batch: BatchState, event: e.TasksAdded | e.ChildrenReplanned) -> Iterator[e.Event]:
    """Fail the children whose plans were refused, and give a new plan to its worker."""
    for id, link in event.duties.items():
        if batch.tasks[id].stage != "pending":
            continue
        if link.refusal:
            yield e.TaskFailed(task_id=id, reason=link.refusal)
        elif isinstance(event, e.ChildrenReplanned):
            text = f"This plan has passed its check, and replaces the task's:\n\n{event.plans[id]}"
            yield e.WorkersSteered(task_ids=(id,), text=text, by=e.COORDINATOR)


def after_attempt(batch: BatchState, item: ConsultationState) -> Iterator[e.Event]:
    question = item.consultation.inquiry
    if question and isinstance(item.answer, CoordinatorAnswer):
        yield from _settle(batch, question, item.answer)
    else:
        yield from fail_asker(batch, item)


def fail_asker(batch: BatchState, item: ConsultationState) -> Iterator[e.Event]:
    """Fail the task whose question the coordinator has given up on."""
    question = item.consultation.inquiry
    if not (question and question.task_id and item.stage in ("failed", "skipped")):
        return
    asker = batch.tasks[question.task_id]
    if asker.stage == "pending" and (referral := asker.referral):
        evidence = f"{referral.evidence}\nThe coordinator gave no answer: {item.reason}"
        trouble = e.Trouble(**referral.facts() | {"evidence": evidence})
        give_up = Recommendation("fail", "always", "nobody answers it")
        yield from act_or_ask(batch, trouble, give_up, e.PLAYBOOK)


def _settle(batch: BatchState, question: CoordinatorQuestion, answer: CoordinatorAnswer) -> Iterator[e.Event]:
    is_from_spec = not answer.contract and _is_in_spec(batch, answer.quote)
    settled = e.QuestionSettled(
        inquiry=question,
        answer=answer.answer,
        quote=answer.quote if is_from_spec else "",
        changes=answer.contract and answer.contract.name,
        why=answer.reason or ("" if is_from_spec else f"it went by this: {answer.quote}"),
        by=e.COORDINATOR,
    )
    yield settled
    if question.task_id:
        text = f'The coordinator answers "{question.question}": {answer.answer}'
        yield e.WorkersSteered(task_ids=(question.task_id,), text=text, by=e.COORDINATOR)
    if change := answer.contract:
        contract = change.applied_to(batch.crossrepo.spec.contracts)
        yield e.ContractChanged(contract=contract, summary=change.summary, by=e.COORDINATOR)
        # A child that has landed, or lands before it reads this, gets a follow-up task from the workflow.
        if told := tuple(
            id
            for id, state in batch.tasks.items()
            if state.child_link and state.child_link.child in contract.parties and state.stage not in SETTLED
        ):
            text = (
                f"The coordinator has changed the contract {contract.name} to version {contract.version}: "
                f"{change.summary}\nIts files are updated for you between two calls."
            )
            yield e.WorkersSteered(task_ids=told, text=text, by=e.COORDINATOR)


def _is_in_spec(batch: BatchState, quote: str) -> bool:
    """A quotation that is not there makes the answer an assumption, which the operator is shown."""
    assert batch.project
    texts = [batch.project.spec]
    for contract in batch.crossrepo.spec.contracts:
        texts += [contract.meaning, *contract.files.values()]
    wanted = _bare(quote)
    return len(wanted.split()) >= _FEWEST_QUOTED_WORDS and any(wanted in _bare(text) for text in texts)


def _bare(text: str) -> str:
    return one_line(strip_markup(text)).casefold().strip('."')
