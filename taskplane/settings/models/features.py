"""The settings of optional features: a Ray cluster, language servers and extensions."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, model_validator

from taskplane.settings.models.values import NO_NULL, Amount, OptionalText, PositiveAmount, VariableName
from taskplane.util.model import Model

ExtensionPoint = Literal["pre-spec", "post-plan", "post-test", "post-run"]
NO_CLUSTER = "local"  # Given this address, Ray would start a cluster of its own.


class ClusterSettings(Model):
    address: OptionalText = Field(
        default="", description="The Ray head, as HOST:PORT. Empty or `local`: workers run on this machine."
    )
    cpus: PositiveAmount = Field(default=1, description="The cores that one lane takes of its node.")
    memory_gb: Amount = Field(default=1, description="The memory that one lane takes of its node, in GiB.")
    resources: dict[str, PositiveAmount] = Field(
        default_factory=dict, description="What else one lane takes, by the names that the nodes declare."
    )
    send_variables: Annotated[tuple[VariableName, ...], NO_NULL] = Field(
        default=(), description="The variables of your environment that are sent to the nodes."
    )
    rejoin_seconds: Amount = Field(
        default=120, description="How long a node has to join a restarted head before it counts as lost."
    )

    def effective_address(self, flag: str | None) -> str | None:
        """Return the Ray head's address, or None to run locally. `--cluster` overrides the config."""
        address = (self.address if flag is None else flag).strip()
        return address if address.lower() not in ("", NO_CLUSTER) else None


def _normalize_suffixes(languages: dict[str, str]) -> dict[str, str]:
    return {f".{suffix.lstrip('*.')}": language for suffix, language in languages.items()}


class LanguageServerSettings(Model):
    command: tuple[str, ...] = Field(min_length=1, description="The program and its arguments.")
    languages: Annotated[dict[str, str], AfterValidator(_normalize_suffixes)] = Field(
        min_length=1, description='The language ID of each suffix that it takes, as in `"py": "python"`.'
    )
    options: dict[str, JsonValue] = Field(default_factory=dict, description="Its initialization options.")


class DiagnosticsSettings(Model):
    language_servers: dict[str, LanguageServerSettings] = Field(
        default_factory=dict, description="Servers beside the built-in ones, by name."
    )


class ExtensionSettings(Model):
    at: ExtensionPoint = Field(default="post-run", description="When it runs.")
    command: OptionalText = Field(default="", description="A shell command. What it prints is its advice.")
    role: OptionalText = Field(default="", description="Or a role, built in or from `.pi/agents/`.")

    @model_validator(mode="after")
    def _refuse_command_with_role(self) -> Self:
        if self.command and self.role:
            raise ValueError("must have a command or a role, and not both")
        return self
