"""The settings of optional features: the sandbox, a Ray cluster, language servers and extensions."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, model_validator

from taskplane.sandbox.names import WantedBackend
from taskplane.settings.models import values as v
from taskplane.settings.models.values import section, setting
from taskplane.util.model import Model

ExtensionPoint = Literal["pre-spec", "post-plan", "post-test", "post-run"]
NO_CLUSTER = "local"  # Given this address, Ray would start a cluster of its own.


def _full_path(path: str) -> str:
    if not path.startswith(("/", "~/")) and path != "~":
        raise ValueError("must start with / or ~/")
    return path


_FullPaths = Annotated[tuple[Annotated[str, AfterValidator(_full_path)], ...], v.NO_NULL]


class SandboxSettings(Model):
    enabled: v.Switch = setting(True, "Confine agents, setup, checks and hooks.")
    backend: WantedBackend = setting("auto", "The back end. `auto` takes the strongest one that works.")
    writable: _FullPaths = setting(
        (), "More paths that agents and commands may write, and sockets that they may use."
    )
    readable: _FullPaths = setting((), "Hidden paths that agents and commands may read.")
    pass_env: v.Texts = setting((), "Secret-looking variables to pass on anyway. A name may have a `*`.")


class ClusterSettings(Model):
    address: v.OptionalText = setting(
        "", "The Ray head, as HOST:PORT. Empty or `local`: workers run on this machine."
    )
    cpus: v.PositiveAmount = setting(1, "The cores that one lane takes of its node.")
    memory_gb: v.Amount = setting(1, "The memory that one lane takes of its node, in GiB.")
    resources: dict[str, v.PositiveAmount] = section(
        dict, "What else one lane takes, by the names that the nodes declare."
    )
    send_variables: Annotated[tuple[v.VariableName, ...], v.NO_NULL] = setting(
        (), "The variables of your environment that are sent to the nodes."
    )
    rejoin_seconds: v.Amount = setting(
        120, "How long a node has to join a restarted head before it counts as lost."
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
    options: dict[str, JsonValue] = section(dict, "Its initialization options.")


class DiagnosticsSettings(Model):
    language_servers: dict[str, LanguageServerSettings] = section(
        dict, "Servers in addition to the built-in ones, by name."
    )


class ExtensionSettings(Model):
    at: ExtensionPoint = setting("post-run", "When it runs.")
    command: v.OptionalText = setting("", "A shell command. What it prints is its advice.")
    role: v.OptionalText = setting("", "Or a role, built in or from `.pi/agents/`.")

    @model_validator(mode="after")
    def _refuse_command_with_role(self) -> Self:
        if self.command and self.role:
            raise ValueError("must have a command or a role, and not both")
        return self
