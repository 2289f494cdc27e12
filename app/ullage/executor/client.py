"""The app's way into a workspace: starts its daemon, restarts it, and masks what comes back."""

import asyncio
import contextlib
import dataclasses
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

from ullage.domain.errors import UllageError
from ullage.domain.locations import is_remote
from ullage.executor.connection import BackgroundCommands, DaemonConnection, PendingRequest
from ullage.executor.launch import DaemonLaunch, env_rules, keyless_environment, local_launch
from ullage.settings import logs
from ullage.settings.home import Home
from ullage_daemon.protocol import wire
from ullage_daemon.protocol.base import Request
from ullage_daemon.protocol.sandbox import Access, AnswerQuestion, SandboxQuestion
from ullage_daemon.protocol.secrets import MaskedStream, Masker, secret_variables
from ullage_daemon.protocol.shell_environment import SetEnvRules
from ullage_daemon.protocol.tools import BackgroundCommand, Terminal, ToolOutput
from ullage_daemon.protocol.workspace import InitializeResult, ReadDocuments

if TYPE_CHECKING:
    from ullage.executor.tunnel import Tunnels

R = TypeVar("R")
OnQuestion = Callable[[SandboxQuestion], Awaitable[tuple[Access, ...]]]
"""A callback that answers a question from the sandbox with the access that is granted."""

# The time limit for a start includes ssh's own limit for connecting.
_START_S = 30
# The time limit for a stop includes the second that a command gets before it is killed.
_STOP_S = 3
_STOP_UNCONFIRMED = ToolOutput(
    "The user stopped this command, but no answer came back. It may still be running, or have "
    "run in part: check before repeating it.",
    is_error=True,
)


class Interrupted(asyncio.CancelledError):
    """A cancelled tool call that has something to show: partial output, or a change it made."""

    def __init__(self, output: ToolOutput) -> None:
        super().__init__()
        self.output = output


class _Policy(NamedTuple):
    basis: object
    """The inputs from which the rules and the masker were computed."""
    rules: SetEnvRules
    masker: Masker


class Executor:
    """`location` is an absolute folder, or `ssh://[user@]host[:port]/path`.

    `secrets` gives the providers' keys as they are known now, and is asked at every call.
    """

    def __init__(
        self,
        location: str,
        home: Home,
        *,
        allow_env: Sequence[str],
        deny_env: Sequence[str] = (),
        secrets: Callable[[], Iterable[str]],
        on_background: Callable[[tuple[BackgroundCommand, ...]], None],
    ) -> None:
        self._location = location
        self._is_remote = is_remote(location)
        self._home = home
        self._allow_env, self._deny_env = allow_env, deny_env
        self._secrets = secrets
        self.background = BackgroundCommands(on_background)
        self._id = os.urandom(8).hex()
        self._policy: _Policy | None = None
        self._rules_sent: tuple[SetEnvRules, PendingRequest] | None = None
        self._commands_sent = 0
        self._tunnels: Tunnels | None = None
        self._starting: asyncio.Task[tuple[DaemonConnection, InitializeResult]] | None = None
        self._stopping: asyncio.Task[None] | None = None

    @property
    def is_running(self) -> bool:
        return self._starting is not None

    async def initialize(self) -> InitializeResult:
        """Start the daemon unless it is running."""
        return (await self._connected())[1]

    async def call(
        self,
        request: Request[R],
        on_output: Callable[[str], None] | None = None,
        on_question: OnQuestion | None = None,
    ) -> R:
        """Cancelling this ends the request's command, and raises `Interrupted` if it can.

        Without `on_question`, whatever the sandbox asks is refused.
        """
        connection, _ = await self._connected()
        rules, masker = self._current_policy()[1:]
        await self._send_rules(connection, rules)
        stream = MaskedStream(masker, on_output) if on_output else None
        self._commands_sent += isinstance(request, Terminal)
        answering: list[asyncio.Task[None]] = []

        def ask(question: SandboxQuestion) -> None:
            answering.append(asyncio.create_task(_answer(question, on_question, connection)))

        pending = connection.send(request, stream.write if stream else None, ask)
        try:
            await asyncio.wait([pending.answer])
        except asyncio.CancelledError:
            connection.cancel(pending)
            if wire.result_type(request) is ToolOutput:
                await asyncio.wait([pending.answer], timeout=_STOP_S)
                if pending.answer.done() and isinstance(pending.answer.result(), dict):
                    raise Interrupted(_result(request, pending, masker)) from None
                if isinstance(request, Terminal):
                    raise Interrupted(_STOP_UNCONFIRMED) from None
            raise
        finally:
            if stream:
                stream.close()
            # The daemon puts a question that outlasts its call again with the next one.
            if open_questions := [task for task in answering if task.cancel()]:
                await asyncio.wait(open_questions)
        return cast(R, _result(request, pending, masker))

    async def local_address(self, address: str) -> str:
        """Where this machine reaches a server that has `address` on the workspace's machine."""
        if not self._is_remote:
            return address
        from ullage.executor.tunnel import Tunnels

        env = keyless_environment(self._current_policy().rules)
        self._tunnels = self._tunnels or Tunnels(self._location, env)
        return await self._tunnels.local_address(address)

    def take_exits(self, owner: str) -> list[str]:
        """The exits of the owner's background commands that its model has not yet been told of."""
        masker = self._current_policy().masker
        return [masker.text(text) for text in self.background.take_exits(owner)]

    def set_env_rules(self, allow_env: Sequence[str], deny_env: Sequence[str]) -> None:
        """Set the rules for later calls. Commands that are already running are not affected."""
        self._allow_env, self._deny_env = allow_env, deny_env

    def stop(self) -> None:
        """Begin to end the daemon and every command. A later call starts it again."""

        async def shut_down(earlier: asyncio.Task[None] | None) -> None:
            await asyncio.wait([*filter(None, [starting, earlier])])
            if starting and (connection := _connection_of(starting)):
                await connection.close()
            if tunnels:
                await tunnels.close()

        starting, self._starting = self._starting, None
        if starting:
            starting.cancel()
            tunnels, self._tunnels = self._tunnels, None
            self._stopping = asyncio.create_task(shut_down(self._stopping))

    async def close(self) -> None:
        """Stop, and return when the daemon has ended."""
        self.stop()
        if self._stopping:
            await asyncio.wait([self._stopping])

    def _current_policy(self) -> _Policy:
        keys = frozenset(self._secrets())
        basis = keys, tuple(self._allow_env), tuple(self._deny_env)
        if self._policy is None or self._policy.basis != basis:
            # A daemon masks the variables of its own machine, which a remote one's are not.
            ours = secret_variables(os.environ, self._allow_env) if self._is_remote else {}
            rules = env_rules(self._allow_env, self._deny_env, keys)
            self._policy = _Policy(basis, rules, Masker([*keys, *ours.values()]))
        return self._policy

    async def _send_rules(self, connection: DaemonConnection, rules: SetEnvRules) -> None:
        """Send changed rules and wait, since no command may start before a new key is known."""
        if self._rules_sent is None or self._rules_sent[0] != rules:
            self._rules_sent = rules, connection.send(rules, None)
        if not (answer := self._rules_sent[1].answer).done():
            await asyncio.wait([answer])

    async def _connected(self) -> tuple[DaemonConnection, InitializeResult]:
        starting = self._starting
        if starting and (connection := _connection_of(starting)) and connection.is_open:
            return starting.result()
        if starting is None or starting.done():
            earlier = _connection_of(starting) if starting else None
            starting = self._starting = asyncio.create_task(self._start(earlier, self._stopping))
        # Waiting this way, one caller's Stop doesn't cancel the start that others share.
        await asyncio.wait([starting])
        if starting.cancelled():
            raise UllageError("workspace_closed", "The workspace was closed. Open it again.")
        return starting.result()

    async def _start(
        self, earlier: DaemonConnection | None, stopping: asyncio.Task[None] | None
    ) -> tuple[DaemonConnection, InitializeResult]:
        # The last daemon must give up its background commands before the next one lists any.
        if earlier:
            await earlier.close()
        if stopping:
            await asyncio.wait([stopping])
        rules = self._current_policy().rules
        launch = await self._launch(rules)
        connection = await DaemonConnection.open(launch, self.background)
        try:
            initialize = dataclasses.replace(
                launch.initialize,
                first_command_id=self._commands_sent + 1,
                client_id=self._id if self._is_remote else "",
            )
            pending = connection.send(initialize, None)
            await asyncio.wait([pending.answer], timeout=_START_S)
            if not pending.answer.done():
                raise UllageError(
                    "daemon_start",
                    f"The exec daemon for {self._location} did not answer in {_START_S} s. "
                    "Check that the folder can be reached, and try again.",
                )
            self._rules_sent = rules, pending
            return connection, _result(initialize, pending, Masker(self._secrets()))
        except BaseException:
            await connection.close()
            raise

    async def _launch(self, rules: SetEnvRules) -> DaemonLaunch:
        logs.withhold(self._secrets())
        if not self._is_remote:
            return local_launch(self._location, self._home, rules)

        def remote() -> DaemonLaunch:
            from ullage.executor.ssh import ssh_launch  # Local workspaces need not pay for zipfile.

            return ssh_launch(self._location, rules)

        return await asyncio.to_thread(remote)


@contextlib.asynccontextmanager
async def temporary_executor(location: str, home: Home) -> AsyncIterator[Executor]:
    """Run a daemon for a few requests that belong to no open project."""
    executor = Executor(location, home, allow_env=(), secrets=tuple, on_background=lambda _: None)
    try:
        yield executor
    finally:
        await executor.close()


async def _answer(
    question: SandboxQuestion, decide: OnQuestion | None, connection: DaemonConnection
) -> None:
    granted: tuple[Access, ...] = ()
    with contextlib.suppress(UllageError):
        granted = await decide(question) if decide else ()
    with contextlib.suppress(UllageError):  # The call reports that the daemon has gone.
        connection.send(AnswerQuestion(question.id, granted), None)


def _connection_of(
    starting: asyncio.Task[tuple[DaemonConnection, InitializeResult]],
) -> DaemonConnection | None:
    started = starting.done() and not starting.cancelled() and not starting.exception()
    return starting.result()[0] if started else None


def _result(request: Request[Any], pending: PendingRequest, masker: Masker) -> Any:
    outcome = pending.answer.result()
    if isinstance(outcome, UllageError):
        # The daemon masks only what tools answer, and an error may quote a hook's output.
        variables = Masker(secret_variables(os.environ, ()).values())
        texts = (variables.text(masker.text(text)) for text in (outcome.message, outcome.detail))
        raise UllageError(outcome.code, *texts)
    result = wire.decode(wire.result_type(request), outcome)
    if isinstance(request, ReadDocuments):
        return [dataclasses.replace(each, text=masker.text(each.text)) for each in result]
    return masker.output(result) if isinstance(result, ToolOutput) else result
