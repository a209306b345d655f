"""What the scripted model charges. It shares neither prices nor arithmetic with wavedeck."""

import random
import threading
from dataclasses import dataclass

# Dollars for a million tokens: input, output, cache read, cache write, and cache write for an hour.
RATES = {
    "claude-sonnet-5-6": (2, 10, 0.1, 2.5, 4),
    "claude-sonnet-4-5": (3, 15, 0.3, 3.75, 6),
    "claude-haiku-4-5": (1, 5, 0.1, 1.25, 2),
    "gpt-6-sol": (2, 10, 0.2, 2.5, 0),
    "gpt-6-luna": (0.1, 0.5, 0.01, 0.125, 0),
    "gpt-4.1": (2, 8, 0.5, 0, 0),
    "gemini-2.5-pro": (1.5, 7.5, 0.15, 0, 0),
    "gemini-2.5-flash": (0.3, 2.5, 0.03, 0, 0),
    "gemini-3.5-flash-lite": (0.3, 2.5, 0.03, 0, 0),
    "gemini-2.5-flash-lite": (0.1, 0.4, 0.01, 0, 0),
}
# In tokens. No program compacts a conversation of the first size.
USUAL_CONTEXT, ASIDE_CONTEXT = 12_000, 600


@dataclass(frozen=True)
class Charge:
    """For one request. No token is in two of the counts."""

    kind: str  # A turn, a compaction or an aside.
    cue: str | None
    model: str
    fresh: int
    cache_read: int
    cache_write: int
    hour_write: int
    answer: int
    reasoning: int
    priority: bool

    @property
    def prompt(self):
        return self.fresh + self.cache_read + self.cache_write + self.hour_write

    @property
    def output(self):
        return self.answer + self.reasoning

    @property
    def dollars(self):
        rates = RATES[max((name for name in RATES if self.model.startswith(name)), key=len)]
        counts = (self.fresh, self.output, self.cache_read, self.cache_write, self.hour_write)
        listed = sum(count * rate for count, rate in zip(counts, rates, strict=True)) / 1e6
        return listed * (2 if self.priority else 1)


class Bill:
    def __init__(self):
        self.charges = []
        self._random, self._lock = random.Random(1), threading.Lock()

    def charge(self, kind, cue, dialect, context=None):
        """Each request gets numbers of its own, so that one that is lost or doubled shows."""
        with self._lock:
            size = context or (ASIDE_CONTEXT if kind == "aside" else USUAL_CONTEXT)

            def share(least, most):
                return int(size * self._random.uniform(least, most))

            read = share(0.45, 0.6)
            written, for_an_hour = (share(0.05, 0.15) * (n < dialect.CACHE_WRITES) for n in range(2))
            fresh = share(0.98, 1.02) - read - written - for_an_hour
            outputs = share(0.01, 0.04), share(0.01, 0.04)
            priority = dialect.body.get("service_tier") == "priority"  # Codex asks for it unless told not to.
            charge = Charge(kind, cue, dialect.model, fresh, read, written, for_an_hour, *outputs, priority)
            self.charges.append(charge)
            return charge

    @property
    def dollars(self):
        return sum(charge.dollars for charge in self.charges)
