"""Checks for settings under which a batch would wait for its operator, or the machine would sleep."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress

import anyio

from taskplane.cli.commands.preview_details import estimate
from taskplane.cli.doctor.results import Check, config_hint, failed_check
from taskplane.cli.doctor.target_batch import TargetBatch
from taskplane.core.scheduling.graph import plan_waves
from taskplane.engine.keep_awake import inhibit_commands
from taskplane.git.repository import Repository
from taskplane.settings.models.config import Config
from taskplane.settings.models.orchestrator import DEFAULT_TASK_USD
from taskplane.util.errors import UserError
from taskplane.util.roots import labelled
from taskplane.util.text import dollars, duration

_WHEN_IT_ASKS = {
    "interactive": "every crash, conflict and failed check holds its task with a question",
    "supervised": "a task waits at a worker's question, a review that does not converge, "
    "or a conflict that the merger cannot resolve",
}
_FAILURE_EFFECTS = {"stop-wave": "keeps every later wave from starting", "stop-all": "stops the whole batch"}
_TIMEOUT = 10  # Seconds for a sleep inhibitor to start and exit.
_PROGRAM = re.compile(r"\s*([\w./+-]+)(\s|$)")


def settings_checks(batch: TargetBatch) -> Iterator[Check]:
    yield _autonomy(batch)
    yield from _failure_policies(batch.config)
    yield from _budgets(batch)
    yield from _signers(batch)
    yield _notify(batch)
    yield _keep_awake(batch.config)


def _autonomy(batch: TargetBatch) -> Check:
    supervision = batch.running.recovery if batch.running else None
    level = supervision.autonomy if supervision else batch.config.orchestrator.supervisor.autonomy
    if level not in _WHEN_IT_ASKS:
        finding = f"{level}: it asks only when a reviewer rejects a task or no try is left"
        return Check("autonomy", "ok", finding)
    hint = config_hint("autonomy", "autonomous")
    if supervision:
        hint = "run `taskplane orch-autonomy autonomous`"
    return Check("autonomy", "warning", f"{level}: {_WHEN_IT_ASKS[level]}", hint)


def _failure_policies(config: Config) -> Iterator[Check]:
    policy = config.orchestrator.failure
    if effect := _FAILURE_EFFECTS.get(policy.on_task_failure):
        finding = f"onTaskFailure is {policy.on_task_failure}: one failed task {effect}"
        yield Check("failures", "warning", finding, config_hint("onTaskFailure", "skip-dependents"))
    else:
        yield Check("failures", "ok", "a failed task blocks only its dependents")
    if policy.on_merge_failure == "abort":
        finding = "onMergeFailure is abort: one unresolved conflict ends the batch"
        yield Check("failures", "warning", finding, config_hint("onMergeFailure", "pause"))
    if not policy.max_retries:
        finding = "maxRetries is 0: the first crash or failed check fails its task"
        yield Check("failures", "warning", finding, config_hint("failure.maxRetries", "3"))
    if config.task_runner.model_fallback == "fail":
        finding = "modelFallback is fail: a model that is unavailable fails each of its tasks"
        yield Check("failures", "warning", finding, config_hint("modelFallback", "inherit"))


def _budgets(batch: TargetBatch) -> Iterator[Check]:
    """Warn about each budget that is set, unless the cost of past tasks shows that it will last."""
    budget, by_id = batch.config.orchestrator.budget, {task.id: task for task in batch.tasks}
    waves = [[by_id[task_id] for task_id in wave] for wave in plan_waves(batch.tasks)]
    expected = estimate(batch.workspace, batch.config, waves, batch.overrides)
    cost, spent = expected.estimated_cost_usd, batch.running.spent_usd if batch.running else 0
    if batch.tasks:
        price = "at a cost that is not known" if cost is None else f"for {dollars(cost)}"
        guess = "" if expected.learned_from else ", as a guess"
        yield Check("estimate", "ok", f"{duration(expected.estimated_seconds)}{guess}, {price}")
    if not (budget.batch_usd or budget.task_usd):
        hint = f"{config_hint('batchUsd', 'N')} to set one"
        yield Check("budget", "ok", "none, so nothing limits the cost", hint)
    mean_cost = (cost or 0) / max(1, len(by_id))
    limits = (
        ("batchUsd", budget.batch_usd, "the batch pauses", spent + (cost or 0)),
        ("taskUsd", budget.task_usd, "a task is held", 2 * mean_cost),  # Some tasks cost more than the mean.
    )
    for key, limit, effect, needed in limits:
        if limit and cost is not None and needed <= limit:
            yield Check("budget", "ok", f"{effect} at {dollars(limit)}, which should last")
        elif key == "taskUsd" and limit == DEFAULT_TASK_USD and cost is None:
            yield Check("budget", "ok", f"{effect} at {dollars(limit)}, the default")
        elif limit:
            finding = f"{effect} at {dollars(limit)}, which may not last"
            yield Check("budget", "warning", finding, config_hint(key, "N"))


def _signers(batch: TargetBatch) -> Iterator[Check]:
    for repo, root in batch.workspace.repositories().items():
        if batch.config.may_sign and (repository := Repository(root)).signs_commits:
            try:
                repository.check_signer()
            except UserError as error:
                yield failed_check("signer", UserError(labelled(repo, str(error)), hint=error.hint))
            else:
                finding = "it signs now; if it forgets a passphrase in the night, every task fails"
                hint = f"see that it does not, or {config_hint('skipSigning', 'true')}"
                yield Check("signer", "unknown", labelled(repo, finding), hint)


def _notify(batch: TargetBatch) -> Check:
    """Check the notify command. Running it would wake someone, and showing it could reveal a secret."""

    def shell_fails(*arguments: str) -> bool:
        result = subprocess.run(["sh", *arguments], cwd=batch.workspace.root, capture_output=True)
        return bool(result.returncode)

    hint = config_hint("notify", "'YOUR COMMAND'")
    if not (command := batch.config.orchestrator.supervisor.notify):
        return Check("notify", "warning", "no command, so nothing tells you when the batch needs you", hint)
    if shell_fails("-n", "-c", command):
        return Check("notify", "warning", "the shell cannot read its command", hint)
    if (program := _PROGRAM.match(command)) and shell_fails("-c", 'command -v -- "$0"', program[1]):
        return Check("notify", "warning", f"its program, {program[1]}, is not installed", hint)
    return Check("notify", "ok", "a command is set; it was not run")


def _keep_awake(config: Config) -> Check:
    """Check that the machine will stay awake, by taking the engine's sleep inhibitor for a moment."""
    if not config.orchestrator.orchestrator.keep_awake:
        finding = "keepAwake is off, so the batch stands still whenever the machine sleeps"
        return Check("awake", "warning", finding, config_hint("keepAwake", "true"))
    for command in anyio.run(inhibit_commands):
        with suppress(OSError, subprocess.SubprocessError):
            argv = [*command, "true"]
            subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT, check=True)
            finding = f"{command[0]} will keep the machine awake; leave a laptop's lid open"
            return Check("awake", "ok", finding)
    finding = "neither systemd-inhibit nor caffeinate works here, so the machine may sleep"
    return Check("awake", "unknown", finding, "if it sleeps when idle, turn that off for the night")
