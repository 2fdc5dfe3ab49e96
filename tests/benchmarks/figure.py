"""One line of the table."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    work: str
    value: float
    unit: str
    beside: str = ""  # The limit or baseline that the same run has measured.
    most: float = math.inf
    least: float = -math.inf

    @property
    def is_met(self):
        return self.least <= self.value <= self.most

    def row(self):
        bounds = {"at most": self.most, "at least": self.least}
        target = "".join(
            f"{word} {each:g}{self.unit}" for word, each in bounds.items() if math.isfinite(each)
        )
        verdict = "" if self.is_met else ": **missed**"
        return f"| {self.work} | {self.value:.3g}{self.unit} | {self.beside} | {target}{verdict} |"
