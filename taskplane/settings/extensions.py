"""Commands and roles that advise a project in a workspace."""

from typing import Literal, Self

from pydantic import Field, model_validator

from taskplane.model import Model
from taskplane.settings.values import OptionalText

Point = Literal["pre-spec", "post-plan", "post-test", "post-run"]


class Extension(Model):
    at: Point = Field(default="post-run", description="When it runs.")
    command: OptionalText = Field(default="", description="A shell command. What it prints is its advice.")
    role: OptionalText = Field(default="", description="Or a role, built in or from `.pi/agents/`.")

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if self.command and self.role:
            raise ValueError("must have a command or a role, and not both")
        return self
