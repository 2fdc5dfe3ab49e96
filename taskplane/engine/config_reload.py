"""Deciding whether a batch picks up an edited config."""

from dataclasses import replace

from taskplane.core import events as e
from taskplane.core.check_selection import check_needs
from taskplane.core.state.batch import BatchState
from taskplane.core.state.work_item import SETTLED
from taskplane.engine.preflight import check_agents
from taskplane.settings.loading import Settings, load_settings
from taskplane.settings.models.config import Config
from taskplane.settings.models.orchestrator import DEFAULT_TASK_USD
from taskplane.settings.workspace.layout import Workspace
from taskplane.util.errors import UserError
from taskplane.util.roots import in_repo


def config_change_event(
    workspace: Workspace, batch: BatchState, *, deliberate: bool = False, keep_sandbox: bool = False
) -> e.Event | None:
    """Return the event that applies or refuses the config as it is now, or None if nothing has changed.

    Only a `deliberate` reload gives up a check or a budget, since a typo or a switch of branches can remove
    one. With `keep_sandbox`, the sandbox's settings stay: Landlock cannot protect them from every agent.
    """
    try:
        settings = _usable_settings(workspace, batch)
        removed = _safeguards(batch, batch.config) - _safeguards(batch, settings.config)
        if removed and not deliberate:
            notes = "".join(f"\n{warning}" for warning in settings.warnings)
            problem = f"the config now sets no {' and no '.join(sorted(removed))}"
            raise UserError(f"{problem}; `taskplane orch-resume` would apply it{notes}")
    except UserError as error:
        evidence = f"the old settings stay, because {error}"
        return e.TroubleSeen(trouble=e.Trouble(symptom="config_broken", evidence=evidence))
    known = batch.start.config_warnings
    warnings = tuple(str(warning) for warning in settings.warnings if warning.message not in known)
    config = settings.config
    if keep_sandbox:
        config = config.model_copy(update={"sandbox": batch.config.sandbox})
    if config.model_dump() != batch.config.model_dump() or warnings != batch.recovery.config_warnings:
        return e.ConfigEdited(config=config, warnings=warnings)
    return e.TroubleOver(symptom="config_broken") if "config_broken" in batch.recovery.troubles else None


def _usable_settings(workspace: Workspace, batch: BatchState) -> Settings:
    settings = load_settings(workspace)
    if batch.start.has_config_file and not settings.has_file:
        raise UserError("the config file is gone or empty")
    settings.config.refuse_blank_checks()
    check_needs(settings.config, batch.start.placement)
    open_tasks = [state.task for state in batch.tasks.values() if state.stage not in SETTLED]
    check_agents(workspace, settings.config, open_tasks, batch.overrides)
    if not batch.config.sandbox.enabled:  # A later command need not repeat `--no-sandbox`.
        return replace(settings, config=settings.config.without_sandbox())
    return settings


def _safeguards(batch: BatchState, config: Config) -> set[str]:
    budget = config.orchestrator.budget
    checks = {f"check{in_repo(repo)}": config.checks_in(repo) for repo in batch.start.origins}
    # A config from the journal no longer shows which keys its file had.
    is_chosen = budget.task_usd != DEFAULT_TASK_USD or (
        config is not batch.config and "task_usd" in budget.model_fields_set
    )
    known = {**checks, "batchUsd": budget.batch_usd, "taskUsd": is_chosen and budget.task_usd}
    return {name for name, value in known.items() if value}
