"""Which recovery actions may be taken without asking the operator."""

from typing import Literal

Autonomy = Literal["interactive", "supervised", "autonomous"]
RiskTier = Literal[
    "always",  # The action only stops, waits, or follows what the operator has written.
    "safe",  # The action repeats something or cleans up.
    "bold",  # The action is risky: the operator might decide differently.
    "operator",  # The operator is always asked.
]

_AUTOMATIC_TIERS: dict[Autonomy, tuple[RiskTier, ...]] = {
    "interactive": ("always",),
    "supervised": ("always", "safe"),
    "autonomous": ("always", "safe", "bold"),
}


def allows(autonomy: Autonomy, tier: RiskTier) -> bool:
    return tier in _AUTOMATIC_TIERS[autonomy]
