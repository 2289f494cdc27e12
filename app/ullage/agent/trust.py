"""One review of all that a project asks to run: its MCP servers and its hooks."""

from collections.abc import Sequence
from typing import Protocol

from ullage.settings.trust import TrustPrompt, check_code, trust_code


class Trustable(Protocol):
    @property
    def problems(self) -> list[str]: ...

    async def disclosure(self) -> TrustPrompt | None: ...

    async def trust(self, code: str) -> None: ...

    async def revoke(self) -> None: ...


class TrustReview:
    """What waits for trust, as it was when the files were last read."""

    def __init__(
        self, parts: Sequence[Trustable], waiting: dict[str, tuple[Trustable, TrustPrompt]]
    ) -> None:
        self.subject = " and ".join(waiting)
        self.text = "\n\n".join(prompt.text for _, prompt in waiting.values())
        self.code = trust_code(prompt.code for _, prompt in waiting.values())
        self._parts, self._waiting = parts, waiting

    @classmethod
    async def of(cls, servers: Trustable | None, hooks: Trustable | None) -> "TrustReview":
        named = {name: part for name, part in (("MCP servers", servers), ("hooks", hooks)) if part}
        prompts = {name: await part.disclosure() for name, part in named.items()}
        waiting = {name: (named[name], prompt) for name, prompt in prompts.items() if prompt}
        return cls([*named.values()], waiting)

    async def trust(self, code: str) -> None:
        """`code` is that of the review which the user read, so consent covers only that."""
        check_code(code, self.code)
        for part, prompt in self._waiting.values():
            await part.trust(prompt.code)

    async def revoke(self) -> None:
        for part in self._parts:
            await part.revoke()

    async def answer(self, text: str) -> str:
        """Carry out /trust."""
        if text.lower() == "revoke":
            await self.revoke()
            return "Nothing in this project is trusted now."
        if not self._waiting:
            problems = "\n".join(problem for part in self._parts for problem in part.problems)
            return problems or "Nothing in this project is waiting for your trust."
        if text:
            await self.trust(text.lower())
            return f"Trusted. Any change to these {self.subject} will ask again."
        return (
            f"This project asks for these {self.subject}:\n\n{self.text}\n\n"
            f"If you trust whoever wrote this, send: /trust {self.code}"
        )
