"""Types for the numbers in an agent's output. One that makes no sense is read as 0, and its line is kept."""

from typing import Annotated

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator


def _zero_if_invalid(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    try:
        return validate(value)
    except ValidationError:
        return 0


_PLAUSIBLE = Field(ge=0, lt=10**10)

Count = Annotated[int, _PLAUSIBLE, WrapValidator(_zero_if_invalid)]
Amount = Annotated[float, _PLAUSIBLE, WrapValidator(_zero_if_invalid)]  # Dollars, a delay or a Unix time.
