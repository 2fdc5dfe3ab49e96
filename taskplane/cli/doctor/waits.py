"""The settings under which a batch would stop and wait for its operator."""

import re
import subprocess
from collections.abc import Iterator

from taskplane.cli.doctor.check import Check, failure, set_to
from taskplane.cli.doctor.night import Night
from taskplane.cli.estimate import estimate
from taskplane.core.scheduling.graph import plan_waves
from taskplane.git.repository import Repository
from taskplane.settings.models.config import Config
from taskplane.util.errors import UserError
from taskplane.util.roots import labelled
from taskplane.util.text import dollars, duration

_ASKS = {
    "interactive": "every crash, conflict and red merge holds its task with a question",
    "supervised": "a task waits at a worker's question, a review that does not converge, "
    "or a conflict that the merger cannot resolve",
}
_STOPS = {"stop-wave": "keeps every later wave from starting", "stop-all": "stops the whole batch"}
_PROGRAM = re.compile(r"\s*([\w./+-]+)(\s|$)")


def waits(night: Night) -> Iterator[Check]:
    yield _autonomy(night)
    yield from _failures(night.config)
    yield from _budgets(night)
    yield from _signers(night)
    yield _notify(night)


def _autonomy(night: Night) -> Check:
    supervision = night.running.supervision if night.running else None
    level = supervision.autonomy if supervision else night.config.orchestrator.supervisor.autonomy
    if level not in _ASKS:
        return Check(
            "autonomy", "ok", f"{level}: it asks only when a reviewer rejects a task or no try is left"
        )
    change = "run `taskplane orch-autonomy autonomous`" if supervision else set_to("autonomy", "autonomous")
    return Check("autonomy", "warning", f"{level}: {_ASKS[level]}", change)


def _failures(config: Config) -> Iterator[Check]:
    policy = config.orchestrator.failure
    if stops := _STOPS.get(policy.on_task_failure):
        finding = f"onTaskFailure is {policy.on_task_failure}: one failed task {stops}"
        yield Check("failures", "warning", finding, set_to("onTaskFailure", "skip-dependents"))
    else:
        yield Check("failures", "ok", "a failed task blocks only its dependents")
    if policy.on_merge_failure == "abort":
        finding = "onMergeFailure is abort: one unresolved conflict ends the batch"
        yield Check("failures", "warning", finding, set_to("onMergeFailure", "pause"))
    if not policy.max_retries:
        finding = "maxRetries is 0: the first crash or red merge fails its task"
        yield Check("failures", "warning", finding, set_to("failure.maxRetries", "3"))
    if config.task_runner.model_fallback == "fail":
        finding = "modelFallback is fail: a model that is unavailable fails each of its tasks"
        yield Check("failures", "warning", finding, set_to("modelFallback", "inherit"))


def _budgets(night: Night) -> Iterator[Check]:
    """One that is set is a warning, unless the tasks that landed here show that it will last."""
    budget, by_id = night.config.orchestrator.budget, {task.id: task for task in night.tasks}
    waves = [[by_id[id] for id in wave] for wave in plan_waves(night.tasks)]
    expected = estimate(night.workspace, night.config, waves, night.overrides)
    cost, spent = expected.estimated_cost_usd, night.running.spent_usd if night.running else 0
    if night.tasks:
        price = "at a cost that is not known" if cost is None else f"for {dollars(cost)}"
        guess = "" if expected.learned_from else ", as a guess"
        yield Check("estimate", "ok", f"{duration(expected.estimated_seconds)}{guess}, {price}")
    if not (budget.batch_usd or budget.task_usd):
        yield Check(
            "budget", "ok", "none, so nothing limits the cost", set_to("batchUsd", "N") + " to set one"
        )
    limits = (
        ("batchUsd", budget.batch_usd, "the batch pauses", spent + (cost or 0)),
        ("taskUsd", budget.task_usd, "a task is held", 2 * (cost or 0) / max(1, len(by_id))),  # Tasks vary.
    )
    for key, limit, effect, needed in limits:
        if limit and cost is not None and needed <= limit:
            yield Check("budget", "ok", f"{effect} at {dollars(limit)}, which should last")
        elif limit:
            finding = f"{effect} at {dollars(limit)}, which may not last"
            yield Check("budget", "warning", finding, set_to(key, "N"))


def _signers(night: Night) -> Iterator[Check]:
    for repo, root in night.workspace.repositories().items():
        if night.config.may_sign and (repository := Repository(root)).signs_commits:
            try:
                repository.check_signer()
            except UserError as error:
                yield failure("signer", UserError(labelled(repo, str(error)), hint=error.hint))
            else:
                finding = "it signs now; if it forgets a passphrase in the night, every task fails"
                change = f"see that it does not, or {set_to('skipSigning', 'true')}"
                yield Check("signer", "unknown", labelled(repo, finding), change)


def _notify(night: Night) -> Check:
    """The command is neither run nor shown: it would wake somebody, and may hold a webhook's secret."""

    def shell_fails(*arguments: str) -> bool:
        done = subprocess.run(["sh", *arguments], cwd=night.workspace.root, capture_output=True)
        return bool(done.returncode)

    change = set_to("notify", "'YOUR COMMAND'")
    if not (command := night.config.orchestrator.supervisor.notify):
        return Check("notify", "warning", "no command, so nothing tells you when the batch needs you", change)
    if shell_fails("-n", "-c", command):
        return Check("notify", "warning", "the shell cannot read its command", change)
    if (program := _PROGRAM.match(command)) and shell_fails("-c", 'command -v -- "$0"', program[1]):
        return Check("notify", "warning", f"its program, {program[1]}, is not installed", change)
    return Check("notify", "ok", "a command is set; it was not run")
