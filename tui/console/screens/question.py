"""A question that one key answers."""

from ..draw.fragments import hint
from ..state.view_state import ViewState
from .modal import Body, TextModal


class Question(TextModal[str]):
    """Ends with the key of the answer. No is the default."""

    BORDER = "attention"
    CLOSING_KEYS = ("q", "enter", "n", "N")

    def __init__(self, state: ViewState, heading: str, body: Body, answers: dict[str, str]) -> None:
        keys = [*(hint(key, word, key) for key, word in answers.items()), hint("N", "no", "escape")]
        super().__init__(state, heading, keys, lambda width: [[], *body(width), []])
        self._answers = answers

    async def press(self, key: str) -> None:
        if key.lower() in self._answers:
            self.close(key.lower())
        else:
            await super().press(key)
