"""What the keys do in a review."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from wavedeck.supervisor.codes import Verb
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.api.views import TicketView

from ...text import count
from ..controller import Controller
from ..draw.modal_bodies import help_body
from ..draw.pages import quoted
from ..draw.review_lines import KINDS, file_facts
from ..draw.spans import span
from ..feed import off_thread
from ..screens.chooser import Chooser, Entry
from ..screens.composer import Composer
from ..screens.reader import Reader, RefusalBox
from ..screens.review_screen import CommentBox, ReviewScreen, SearchBox
from ..state.keymap import LEAVE_REVIEW, OPEN_OVER_REVIEW
from ..state.review_state import ReviewState, Stop
from .order_actions import PROMPTS, ask_first, why_refused
from .review_fetcher import ReviewFetcher

CONTEXT = 6  # Lines above the place that a jump leads to.


async def open_review(console: Controller) -> None:
    assert console.state.ticket
    actions = ReviewActions(console, console.state.ticket)
    await console.ask(actions.screen)
    actions.fetcher.start()


class ReviewActions:
    def __init__(self, console: Controller, ticket: TicketView) -> None:
        self.console, self.name = console, ticket["id"]
        self.state, self.client = console.state, console.client
        self.reading = ReviewState(ticket, console.app.size.width)
        self.screen = ReviewScreen(self.state, self.reading, self.do)
        self.view, self.fetcher = self.screen.view, ReviewFetcher(console, self.reading, self.screen)

    async def do(self, name: str, target: str = "") -> None:
        """An action; or a file that was clicked, or an action that the review does not have."""
        if self.reading.review or name not in ("back", "quit"):
            await self.fetcher.hold.wait()
        if not self.screen.is_active:  # An order has closed it meanwhile.
            if (target or name) in (*LEAVE_REVIEW, "quit"):
                await self.console.do(target or name)
            return
        self.state.notice = None
        try:
            if name == "file":
                self._open_file(target)
            elif action := self.state.keys.review.table.get(name):
                if self.state.read_only and action.needs_control:
                    raise Refusal("This console is read-only.")
                if inspect.isawaitable(rest := action.run(self)):
                    await rest
            else:
                await self._outside(target or name)
        except Refusal as refusal:
            self.console.say(str(refusal), "attention")
            if (action := self.state.keys.review.table.get(name)) and action.takes_text:
                await self.console.ask(RefusalBox(self.state, "Not now", str(refusal)))
        self.console.redraw()

    async def _outside(self, name: str) -> None:
        if name in LEAVE_REVIEW:
            self.leave()
        elif name not in OPEN_OVER_REVIEW:
            raise Refusal(f"That key works outside the review. {self._key('back')} leaves it.")
        await self.console.do(name)

    def _key(self, name: str) -> str:
        return self.state.keys.review.first(name) or f"`{name}`"

    # Looking

    def leave(self) -> None:
        self.screen.close(None)

    def back(self) -> None:
        if self.reading.anchor is not None:
            self.reading.anchor = None
        elif self.reading.query:
            self.reading.find("")
        else:
            self.leave()

    async def help(self) -> None:
        own = replace(self.state, keys=self.state.keys.review)
        await self.console.ask(Reader(self.state, "Keys of the review", partial(help_body, own)))

    def jump(self, kind: str, step: int) -> None:
        self.reading.go_to(self.reading.beyond(kind, step))
        self.view.bring_up(0 if self.reading.stop == Stop(self.reading.stop.file) else CONTEXT)

    async def go_on(self) -> None:
        if self.reading.query:
            self.jump("match", 1)
        else:
            await self._outside("next")

    async def search(self) -> None:
        reading, start = self.reading, self.reading.cursor

        def seek(query: str | None) -> None:
            reading.find(query or "")
            matches = reading.places["match"]
            reading.go_to(next((at for at in matches if at >= start), matches[0] if matches else start))
            if matches:
                self.view.bring_up(CONTEXT)
            self.console.redraw()

        await self.console.ask(SearchBox(self.state, reading, seek), seek)

    async def choose_file(self) -> None:
        entries = [
            Entry(
                f"#{at}", [KINDS[it.kind], span(f" {it.path}")], file_facts(it, self.reading.unsent[it.path])
            )
            for at, it in enumerate(self.reading.diff.files)
        ]
        chooser = Chooser(self.state, "Files", entries)
        await self.console.ask(chooser, lambda at: self._open_file(at[1:]) if at else None)

    def _open_file(self, index: str) -> None:
        self.reading.anchor = None
        self.reading.go_to(self.reading.places["file"][int(index)])
        self.view.bring_up(0)
        self.console.redraw()

    def switch_layout(self) -> None:
        self.reading.wants_split = not self.reading.is_split
        self.reading.arrange()
        self.reading.is_left = False
        if self.reading.stops:
            self.view.bring_up(CONTEXT)

    def switch_side(self) -> None:
        if not self.reading.is_split:
            raise Refusal(f"There is one side only. {self._key('split')} shows two.")
        self.reading.is_left = not self.reading.is_left

    def switch_files(self) -> None:
        self.reading.wants_files = not self.reading.has_files

    def switch_change(self) -> None:
        if not (self.reading.review and self.reading.review["since"]):
            raise Refusal("This is your first look, so all of it is new.")
        self.reading.turn_to(not self.reading.shows_since)

    # Commenting and deciding

    def mark_range(self) -> None:
        if self.reading.anchor is None:
            self.reading.place()
        self.reading.anchor = self.reading.cursor if self.reading.anchor is None else None

    async def comment(self) -> None:
        reading, comment, diff = self.reading, self.reading.stop.comment, self.reading.diff.diff
        keep: Callable[[str], str]
        if comment and not comment.is_sent and reading.anchor is None:
            place, text = f"#{comment.number}", comment.text
            heading = f"Comment {comment.number}, on {comment.place}"
            keep = partial(self.client.edit_comment, self.name, comment.number)
        else:
            reading.go_to_line()
            try:
                place = reading.place()
            except Refusal as refusal:  # In a box, or the comment that is typed next would be taken as keys.
                await self.console.ask(RefusalBox(self.state, "No line here", str(refusal)))
                return
            heading, text = f"Comment on {place}", ""
            keep = partial(self.client.comment, self.name, place, shown={"old": diff.old, "new": diff.new})
        drafts, key = self.console.drafts, (place, self.name)

        async def save(text: str) -> None:
            await off_thread(keep, text)
            drafts.pop(key, None)
            reading.anchor = None
            await self.fetcher.catch_up()

        def typed(text: str | None) -> None:
            if text:
                drafts[key] = text
                self.fetcher.work(save(text))
            self.console.redraw()

        advice = f"The agent gets it when you send the work back with {self._key('reject')}"
        await self.console.ask(CommentBox(self.state, heading, drafts.get(key, text), advice), typed)

    async def delete(self) -> None:
        if not (comment := self.reading.stop.comment) or comment.is_sent:
            raise Refusal(
                f"Move to a comment that is not yet sent. {self._key('next_comment')} finds the next."
            )

        async def remove() -> None:
            await off_thread(self.client.delete_comment, self.name, comment.number)
            await self.fetcher.catch_up()

        body = partial(quoted, comment.text, style="text")
        await self.console.confirm(
            f"Delete comment {comment.number}?", body, lambda: self.fetcher.work(remove())
        )

    async def decide(self, verb: Verb) -> None:
        """The order carries the token that the ticket had when the change on the screen was read."""
        reading, ticket, unsent = self.reading, self.reading.ticket, self.reading.to_send
        if not reading.review:
            raise Refusal("The change has not been shown, so nothing was done.")
        if reading.is_stale and (verb != "reject" or verb not in ticket["can"]):
            raise Refusal(f"{self.name} has changed, so nothing was done. {self._key('reload')} shows how.")
        if verb not in ticket["can"]:
            self.fetcher.work(self._explain(verb))
            if verb == "reject":
                await self.console.ask(RefusalBox(self.state, "Not now", f"{self.name} cannot be sent back."))
        elif verb == "reject":
            await self._reject(ticket, unsent)
        elif unsent:
            keys = f"{self._key('reject')} sends them, and {self._key('delete_comment')} deletes one"
            raise Refusal(f"It has comments that were not sent. {keys}.")
        else:
            await ask_first(
                self.console, [(verb, ticket)], lambda: self.fetcher.work(self._order(verb, ticket))
            )

    async def _explain(self, verb: Verb) -> None:
        self.console.say(await why_refused(self.client, verb, self.name), "attention")

    async def _reject(self, ticket: TicketView, unsent: int) -> None:
        drafts, key = self.console.drafts, ("reject", self.name)

        def typed(text: str | None) -> None:
            if text or (unsent and text is not None):
                drafts[key] = text
                self.fetcher.work(self._order("reject", ticket, text))
            elif text is not None:
                self.console.say("Nothing was sent, as there was no text and no comment.", "attention")

        title, advice = PROMPTS["reject"]
        if unsent:
            title = f"Send {{}} back with {count(unsent, 'comment')}"
            advice = "Anything more to say? It can be left empty"
        composer = Composer(self.state, title.format(self.name), drafts.get(key, ""), advice)
        await self.console.ask(composer, typed)

    async def _order(self, verb: Verb, ticket: TicketView, text: str = "") -> None:
        drafts = self.console.drafts
        self.console.expect_change([ticket])
        reply = await off_thread(self.client.act, verb, self.name, text, ticket["token"])
        drafts.pop((verb, self.name), None)
        self.console.record("decision", reply)
        self.leave()
        self.console.say(f"✓ {reply}", "success")
