"""The kinds of value that a setting can take. Numbers are strict, so `true` never passes for 1."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

_Section = TypeVar("_Section")


def _name_matching(pattern: str, allowed: str) -> AfterValidator:
    def check(name: str) -> str:
        if not re.fullmatch(pattern, name):
            raise ValueError(f"must be {allowed}")
        return name

    return AfterValidator(check)


def _project_path(path: str) -> str:
    """Normalize a relative path, and refuse one that leads out of the project or into `.git`."""
    path = path.strip().replace("\\", "/")
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if re.match(r"$|/|~|[A-Za-z]:", path) or {"..", ".git"} & {part.lower() for part in parts}:
        raise ValueError("must be a path inside the project, relative to its root")
    return "/".join(parts) or "."


def _inherit_to_blank(value: object) -> object:
    if isinstance(value, str):
        return "" if value.strip().lower() == "inherit" else value.strip()
    return "" if value is None else value


def _thinking_level(value: object) -> object:
    value = _inherit_to_blank(value)
    return "high" if isinstance(value, str) and value.lower() == "on" else value


def _tool_names(value: object) -> object:
    if isinstance(value, str):
        return tuple(filter(None, map(str.strip, value.split(","))))
    return () if value is None else value


NonNegativeCount = Annotated[int, Field(strict=True, ge=0)]
PositiveCount = Annotated[int, Field(strict=True, ge=1)]
Amount = Annotated[float, Field(strict=True, ge=0, allow_inf_nan=False)]
PositiveAmount = Annotated[float, Field(strict=True, gt=0, allow_inf_nan=False)]
Percent = Annotated[PositiveAmount, Field(le=100)]
Switch = Annotated[bool, Field(strict=True)]

# In YAML, a key whose value is commented out holds null.
OptionalText = Annotated[str, BeforeValidator(lambda text: "" if text is None else text)]
NO_NULL = BeforeValidator(lambda texts: () if texts is None else texts)
Texts = Annotated[tuple[str, ...], NO_NULL]

ProjectPath = Annotated[str, AfterValidator(_project_path)]
OptionalProjectPath = Annotated[OptionalText, AfterValidator(lambda path: path and _project_path(path))]
OptionalRepoId = Annotated[OptionalText, AfterValidator(lambda id: id.strip().lower())]
IdPrefix = Annotated[
    str, _name_matching(r"[A-Za-z][A-Za-z0-9]*(-[A-Za-z0-9]+)*", "letters and digits, such as TP or US-FB")
]
TmuxName = Annotated[
    str, _name_matching(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,63}", "up to 64 letters, digits, `_` and `-`")
]
VariableName = Annotated[
    str, _name_matching(r"[A-Za-z_][A-Za-z0-9_]*", "a variable's name, without its value")
]

OptionalAgentName = Annotated[
    str | None, BeforeValidator(_inherit_to_blank), AfterValidator(lambda name: name or None)
]
ModelName = Annotated[str, BeforeValidator(_inherit_to_blank)]
Thinking = Annotated[
    Literal["", "off", "minimal", "low", "medium", "high", "xhigh"],
    BeforeValidator(_thinking_level),
    WithJsonSchema({"enum": ["", "inherit", "off", "minimal", "low", "medium", "high", "xhigh", "on"]}),
]
Tools = Annotated[
    tuple[str, ...],
    BeforeValidator(_tool_names),
    WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]}),
]


def section(factory: Callable[[], _Section], description: str) -> _Section:
    """Declare a field for a nested model or a mapping. If the config leaves it out, it is `factory()`."""
    return Field(default_factory=factory, description=description)


def setting(default: Any, description: str) -> Any:
    return Field(default=default, description=description)
