"""The model and the effort that one conversation uses."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ullage.agent.config_store import ConfigStore
from ullage.agent.job_lock import JobLock
from ullage.agent.metered_model import MeteredModel
from ullage.agent.state import ConversationState
from ullage.domain.effort import DEFAULT, EFFORTS, offered_efforts
from ullage.domain.errors import SetupError
from ullage.domain.events import ModelSet, Notice
from ullage.models.catalog import Catalog
from ullage.models.model import Model


class ModelChoice:
    """A turn keeps the model and effort that it began with. A choice made meanwhile waits."""

    def __init__(
        self,
        state: ConversationState,
        config_store: ConfigStore,
        job_lock: JobLock,
        model_id: str | None,
    ) -> None:
        self.id = model_id
        """The id is None for the default model."""
        self.effort: str | None = None
        """The effort is None for the model's default."""
        self.metered: MeteredModel | None = None
        """This is None while the chosen model can't be opened."""
        self.unwatch: Callable[[], None] = lambda: None
        self._state, self._config_store, self._job_lock = state, config_store, job_lock
        self._is_held = False
        self._waiting: tuple[MeteredModel, str | None] | None = None

    @property
    def catalog(self) -> Catalog:
        return self._config_store.catalog

    @property
    def waiting(self) -> ModelSet | None:
        """The next turn's model and effort, if the running turn has others."""
        if self._waiting is None:
            return None
        metered, effort = self._waiting
        return ModelSet(model=metered.model.id, effort=effort)

    @property
    def chosen(self) -> ModelSet:
        """What the next turn will use. Its model is empty if none is set up."""
        return self.waiting or ModelSet(model=self.id or "", effort=self.effort)

    async def begin(self, stored: ModelSet | None, effort: str | None) -> None:
        """Take up what the conversation was left with, unless it is opened with another effort."""
        kept = stored.effort if stored else None
        self.effort = None if effort == DEFAULT else effort or kept
        metered = await self._config_store.open(self.id)
        model = metered.model
        if effort is None and stored and stored.model != model.id:
            self.effort = _carried_over(self.effort, model)
        elif effort and (refusal := _refusal(self.effort, model)):
            self.effort = model.effort_for(self.effort)
            instead = f" The effort is {self.effort} instead." if self.effort else ""
            self._state.defer(Notice(kind="effort", message=refusal + instead))
        self._use(metered, self.effort)

    async def current(self) -> MeteredModel:
        """Open the model in use as it is now configured, or raise `SetupError`."""
        await self._state.load()
        wanted = self.id
        metered = await self._config_store.open(wanted)
        if self.id == wanted:  # Otherwise the user has chosen another meanwhile.
            self._use(metered, self.effort)
        return self.metered or metered

    async def for_summaries(self) -> MeteredModel:
        """The model that writes summaries and commit messages."""
        named = self._config_store.config.context.summary_model
        return await (self._config_store.open(named) if named else self.current())

    async def switch(self, model_id: str | None, effort: str | None = None) -> None:
        """Choose a model. Without an effort, the present one stays if that model takes it."""
        metered = await self._config_store.open(model_id)
        model, before = metered.model, self.chosen
        if effort is None:
            is_same = model.id == before.model
            effort = before.effort if is_same else _carried_over(before.effort, model)
        elif effort == DEFAULT:
            effort = None
        elif refusal := _refusal(effort, model):
            raise SetupError("bad_command", refusal)
        if not self._is_held:
            self._change_to(metered, effort)
        else:
            is_in_use = metered is self.metered and effort == self.effort
            self._waiting = None if is_in_use else (metered, effort)
            self._state.announce()

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep the model and the effort as they are, for the length of a turn."""
        self._is_held = True
        try:
            yield
        finally:
            self._is_held = False
            waiting, self._waiting = self._waiting, None
            if waiting:
                self._change_to(*waiting)

    def _change_to(self, metered: MeteredModel, effort: str | None) -> None:
        before = self.chosen
        self._use(metered, effort)
        # A sub-agent has one turn, whose start records its model.
        if self.chosen != before and self._state.log.parent is None:
            self._job_lock.store_soon(self.chosen)

    def _use(self, metered: MeteredModel, effort: str | None) -> None:
        if metered is not self.metered:
            self.unwatch()
            self.unwatch = metered.model.subscribe(lambda: self._state.announce())
        elif effort == self.effort:
            return
        self.id, self.metered, self.effort = metered.model.id, metered, effort
        self._state.announce()


def _carried_over(effort: str | None, model: Model) -> str | None:
    return effort if effort in offered_efforts(model.reasoning) else None


def _refusal(effort: str | None, model: Model) -> str | None:
    """Say why an effort can't be used. Any may be tried on a model of which nothing is known."""
    taken = model.reasoning.efforts if model.reasoning else EFFORTS
    if effort is None or effort in taken:
        return None
    if not taken:
        return f"{model.name} has no efforts to choose from."
    return f"{model.name} takes one of these efforts: {', '.join(taken)}."
