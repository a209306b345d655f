"""Opens a session, new or resumed, and sets its mode, its options and its model."""

import re
from typing import Any

from ....errors import Refusal
from ...api.calls import VERSION
from .sdk import Connection, RequestError
from .untrusted import shown_line, string, table, tables
from .wire import GREETING, ClientSetup

LOGIN_NEEDED = -32000
SHOWN_CHOICES = 12


def error_words(error: RequestError) -> str:
    """The provider's own words are often only in the error's data."""
    message, data = str(error), error.data
    details = [data] if isinstance(data, str) else list(map(string, table(data).values()))
    return shown_line(" ".join([message, *(each for each in details if each not in message)]), 1200)


class Handshake:
    def __init__(self, connection: Connection, setup: ClientSetup) -> None:
        self._connection, self._setup = connection, setup
        self._offered: dict[str, Any] = {}
        self.session = ""
        self.title = setup.agent
        self.resumes_by: list[str] = []
        self.not_resumed = ""  # Why, if it was to be.

    async def open(self) -> None:
        """A `Refusal` says what a person must put right."""
        hello = await self._ask(
            "initialize",
            **GREETING,
            clientInfo={"name": "wavedeck", "version": VERSION},
        )
        if (spoken := hello.get("protocolVersion")) != GREETING["protocolVersion"]:
            raise Refusal(f"It speaks version {shown_line(str(spoken))} of ACP, which wavedeck does not.")
        about = table(hello.get("agentInfo"))
        self.title = shown_line(f"{about.get('title') or self.title} {about.get('version') or ''}", 60)
        if self._setup.auth_method:
            await self._ask("authenticate", methodId=self._setup.auth_method)
        able = table(hello.get("agentCapabilities"))
        resumes = table(able.get("sessionCapabilities")).get("resume") is not None
        self.resumes_by = ["session/load"] * bool(able.get("loadSession")) + ["session/resume"] * resumes
        if not (self._setup.conversation and await self._resume()):
            self._offered = await self._ask("session/new", cwd=self._setup.folder, mcpServers=[])
            self.session = string(self._offered.get("sessionId"))
            if not 0 < len(self.session) < 1000 or not self.session.isprintable():
                self.session = ""
                raise Refusal("It gave its session no id that can be used.")
        await self._choose_model()
        await self.set_mode(again=False)

    async def _resume(self) -> bool:
        self.not_resumed = "it has no way to"
        for method in self.resumes_by:
            try:
                self._offered = await self._ask(
                    method, sessionId=self._setup.conversation, cwd=self._setup.folder, mcpServers=[]
                )
            except RequestError as error:
                if error.code == LOGIN_NEEDED and re.search("(?i)auth|log.?in", str(error)):
                    raise
                self.not_resumed = error_words(error)
            else:
                self.session, self.not_resumed = self._setup.conversation or "", ""
                return True
        return False

    async def set_mode(self, *, again: bool) -> None:
        """A resumed session may have fallen back to the agent's default, whatever it says of itself."""
        setup = self._setup
        try:
            wanted = setup.options
            if setup.mode and (mode := string(self._option("category", "mode").get("id"))):
                wanted = {mode: setup.mode, **wanted}
            elif setup.mode:
                await self._ask("session/set_mode", sessionId=self.session, modeId=setup.mode)
            for name, value in wanted.items():
                if not (again and self._holds(name, value)):
                    await self._set(self._option("id", name) or {"id": name}, value)
                if self._option("id", name) and not self._holds(name, value):
                    raise RequestError(0, f"{name} does not become {value}")
        except RequestError as error:
            raise Refusal(
                f"It does not take the settings that decide what it asks about ({error_words(error)}). "
                f"Correct `mode` or `options` under [agents.{setup.agent}.acp], then restart it."
            ) from None

    def note(self, update: dict[str, Any]) -> None:
        if update.get("sessionUpdate") == "config_option_update":
            self._offered["configOptions"] = update.get("configOptions")
        elif update.get("sessionUpdate") == "current_mode_update":
            self._option("category", "mode")["currentValue"] = update.get("currentModeId")

    @property
    def model(self) -> str:
        """By the name that its provider knows, as far as can be told."""
        return self._current_model or self._setup.model or self._setup.usual_model

    @property
    def _current_model(self) -> str:
        option = self._option("category", "model")
        current = option.get("currentValue") or table(self._offered.get("models")).get("currentModelId")
        return _bare(shown_line(current, 200))

    async def _choose_model(self) -> None:
        wanted, option = self._setup.model, self._option("category", "model")
        if not wanted or wanted == self._current_model:
            return
        listed = tables(option.get("options")) or tables(
            table(self._offered.get("models")).get("availableModels")
        )
        choices = {
            string(each.get("value") or each.get("modelId")): string(each.get("name"))
            for group in listed
            for each in tables(group.get("options")) or [group]
        }
        fitting = [value for value, name in choices.items() if wanted in (name, _bare(value))]
        if self._setup.model_is_given and wanted not in choices and not fitting:
            return
        value = wanted if wanted in choices or not fitting else fitting[0]
        try:
            if option:
                await self._set(option, value)
            else:
                await self._ask("session/set_model", sessionId=self.session, modelId=value)
                self._offered["models"] = {"currentModelId": value}
        except RequestError as error:
            known = shown_line(", ".join(map(_bare, list(choices)[:SHOWN_CHOICES])), 600)
            offers = f"It offers {known}" if known else "It offers no choice"
            raise Refusal(
                f"It cannot be given the model {wanted} ({error_words(error)}). {offers}. "
                "Set another, then restart it."
            ) from None

    def _option(self, key: str, value: str) -> dict[str, Any]:
        return next(
            (each for each in tables(self._offered.get("configOptions")) if each.get(key) == value), {}
        )

    def _holds(self, name: str, text: str) -> bool:
        now = self._option("id", name).get("currentValue")
        return text == (str(now).lower() if isinstance(now, bool) else now)

    async def _set(self, option: dict[str, Any], text: str) -> None:
        is_switch = option.get("type") == "boolean"
        value = text == "true" if is_switch else text
        given = {"configId": option.get("id"), "value": value, **({"type": "boolean"} if is_switch else {})}
        now = await self._ask("session/set_config_option", sessionId=self.session, **given)
        option["currentValue"] = value
        self._offered["configOptions"] = now.get("configOptions") or self._offered.get("configOptions")

    async def _ask(self, method: str, **params: Any) -> dict[str, Any]:
        return table(await self._connection.send_request(method, params))


def _bare(model: str) -> str:
    """Qwen Code writes `$runtime|openai|gpt-4.1(openai)`."""
    return re.sub(r"^\$\w+\|\w+\||\([\w-]+\)$", "", model)
