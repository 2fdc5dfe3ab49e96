"""The settings of `taskplane diagnostics`."""

from typing import Annotated

from pydantic import AfterValidator, Field, JsonValue

from taskplane.model import Model


def _with_dots(languages: dict[str, str]) -> dict[str, str]:
    return {f".{suffix.lstrip('*.')}": language for suffix, language in languages.items()}


class LanguageServer(Model):
    command: tuple[str, ...] = Field(min_length=1, description="The program and its arguments.")
    languages: Annotated[dict[str, str], AfterValidator(_with_dots)] = Field(
        min_length=1, description='The language ID of each suffix that it takes, as in `"py": "python"`.'
    )
    options: dict[str, JsonValue] = Field(default_factory=dict, description="Its initialization options.")


class Diagnostics(Model):
    language_servers: dict[str, LanguageServer] = Field(
        default_factory=dict, description="Servers beside the built-in ones, by name."
    )
