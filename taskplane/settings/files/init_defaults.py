"""The models and thinking levels that a user has saved for `init` to put in each new project."""

from pydantic import ValidationError

from taskplane.settings.files.documents import json_text
from taskplane.settings.files.sources import INIT_DEFAULTS, preferences_source
from taskplane.settings.loading import Settings
from taskplane.settings.models.values import ModelName, Thinking
from taskplane.util.errors import Problem, UserError
from taskplane.util.model import Model


class InitDefaults(Model):
    worker_model: ModelName = ""
    worker_thinking: Thinking = ""
    reviewer_model: ModelName = ""
    reviewer_thinking: Thinking = ""
    merge_model: ModelName = ""
    merge_thinking: Thinking = ""


def load_init_defaults() -> InitDefaults:
    source = preferences_source()
    document = source.parse(source.text())
    try:
        return InitDefaults.model_validate(document.data.get(INIT_DEFAULTS) or {})
    except ValidationError as invalid:
        errors = {(INIT_DEFAULTS, *error["loc"]): error["msg"] for error in invalid.errors()}
        raise UserError.of(
            Problem(f"{'.'.join(map(str, location))}: {message}", source.name, document.lines.get(location))
            for location, message in errors.items()
        ) from None


def save_init_defaults(settings: Settings) -> dict[str, object]:
    runner, merge = settings.config.task_runner, settings.config.orchestrator.merge
    choices = InitDefaults(
        worker_model=runner.worker.model,
        worker_thinking=runner.worker.thinking,
        reviewer_model=runner.reviewer.model,
        reviewer_thinking=runner.reviewer.thinking,
        merge_model=merge.model,
        merge_thinking=merge.thinking,
    ).model_dump()
    source = preferences_source()
    text = source.text()
    source.save(json_text(source.parse(text).data | {INIT_DEFAULTS: choices}, like=text))
    return choices
