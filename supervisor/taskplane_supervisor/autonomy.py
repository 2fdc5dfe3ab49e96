"""What may be done without asking."""

from typing import Literal

Autonomy = Literal["interactive", "supervised", "autonomous"]
Tier = Literal[
    "always",  # No recovery: it only stops, waits, or follows what the operator has written.
    "safe",  # It repeats or tidies up.
    "bold",  # It makes a judgement that the operator might make differently.
    "operator",  # Never unasked.
]

_UNASKED: dict[Autonomy, tuple[Tier, ...]] = {
    "interactive": ("always",),
    "supervised": ("always", "safe"),
    "autonomous": ("always", "safe", "bold"),
}


def allows(autonomy: Autonomy, tier: Tier) -> bool:
    return tier in _UNASKED[autonomy]
