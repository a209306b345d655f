"""A limit on spending, as people write it and read it. Cheap to import."""

import re
from dataclasses import dataclass
from typing import Literal

WRITTEN = re.compile(
    r"(?P<sign>\$)?\s*(?P<number>\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?|\.\d+)\s*"
    r"(?:dollars?|usd|(?P<tokens>(?P<scale>[kmb]?)\s*tokens?))?",
    re.ASCII,
)
SCALES = {"B": 10**9, "M": 10**6, "k": 10**3, "": 1}
LIMITS = {"dollars": (0.01, 10**9), "tokens": (1, 10**15)}
NEARLY_SPENT = 0.8
HOW = 'write dollars, such as 50, or tokens, such as "20M tokens", or "none"'


@dataclass(frozen=True)
class Budget:
    amount: float
    unit: Literal["dollars", "tokens", "none"] = "dollars"

    def __bool__(self) -> bool:
        return self.unit != "none"

    def __str__(self) -> str:
        return f"${self.written}" if self.unit == "dollars" else self.written

    @property
    def written(self) -> str:
        """As `parse_budget` reads it."""
        if self.unit != "tokens":
            return f"{self.amount:.2f}".removesuffix(".00") if self else "none"
        exact = (name for name, size in SCALES.items() if self.amount >= size and not self.amount * 10 % size)
        scale = next(exact)
        return f"{self.amount / SCALES[scale]:.1f}".removesuffix(".0") + f"{scale} tokens"


NO_BUDGET = Budget(0, "none")


def parse_budget(given: object) -> Budget:
    """Raises `ValueError`, which says how to write one."""
    if isinstance(given, Budget):
        return given
    if given is False or (text := str(given).strip().lower()) == "none":
        return NO_BUDGET
    if isinstance(given, int | float) and given is not True:
        budget = Budget(given)
    elif (found := WRITTEN.fullmatch(text[:100])) and not (found["sign"] and found["tokens"]):
        scale = next(size for name, size in SCALES.items() if name.lower() == (found["scale"] or ""))
        amount = float(found["number"].replace(",", "")) * scale
        budget = Budget(round(amount), "tokens") if found["tokens"] else Budget(amount)
    else:
        raise ValueError(HOW)
    least, most = LIMITS[budget.unit]
    if not least <= budget.amount <= most:
        raise ValueError(f'must be from {least} to the limit of {most:,} {budget.unit}, or "none"')
    return Budget(round(budget.amount, 2), budget.unit)


def dollars_text(dollars: float) -> str:
    if 0 < dollars < 0.005:
        return "<$0.01"
    return f"${dollars:,.2f}" if dollars < 999.995 else f"${dollars:,.0f}"


def tokens_text(tokens: float) -> str:
    """Three digits at most: 950, 12.4k, 310k, 1.2M."""
    name, size = next(((name, size) for name, size in SCALES.items() if tokens >= size * 0.9995), ("", 1))
    return f"{tokens / size:,.{int(tokens < size * 99.95)}f}".removesuffix(".0") + name
