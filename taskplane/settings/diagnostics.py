"""The settings of `taskplane diagnostics`."""

from pydantic import Field, JsonValue

from taskplane.model import Model
from taskplane.settings.values import Suffix


class LanguageServer(Model):
    command: tuple[str, ...] = Field(min_length=1, description="The program and its arguments.")
    languages: dict[Suffix, str] = Field(
        min_length=1, description="The language ID of each suffix that it takes."
    )
    options: dict[str, JsonValue] = Field(default_factory=dict, description="Its initialization options.")


class Diagnostics(Model):
    language_servers: dict[str, LanguageServer] = Field(
        default_factory=dict, description="Servers beside the built-in ones, by name."
    )
