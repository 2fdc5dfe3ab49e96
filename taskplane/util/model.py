"""The base of every model that is stored or sent."""

from typing import Self

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


class Model(BaseModel):
    """An immutable model whose fields are snake_case in Python and camelCase in JSON."""

    model_config = ConfigDict(
        frozen=True,
        alias_generator=to_camel,
        protected_namespaces=(),
        validate_by_name=True,
        serialize_by_alias=True,
        defer_build=True,  # Most commands use few of the models that they import.
    )

    def __deepcopy__(self, memo: object = None) -> Self:
        return self  # Nothing changes a model, so copies of a batch's state can share it.
