"""The release that a coordinator's new jobs run with, and the trained models that it names."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import cast

import sqlalchemy as sa

from manyhop.engine.errors import ManyhopError
from manyhop.engine.faults import logger
from manyhop.engine.models.protocols import Loading
from manyhop.engine.overrides import Overrides
from manyhop.engine.services import Services
from manyhop.engine.store.releases import ReleaseStore

_RETRY_S = 60


class LiveRelease:
    def __init__(self, services: Services, database: sa.Engine, clock: Callable[[], float]) -> None:
        self._services, self._store, self._clock = services, ReleaseStore(database), clock
        self.overrides = self._store.live()
        self._loaded: tuple[str | None, str | None] = (None, None)
        self._failed: tuple[Overrides, float] | None = None

    def services(self, overrides: Overrides) -> Services:
        if not overrides.prompts and not overrides.settings:
            return self._services
        settings = overrides.applied(self._services.settings)
        return replace(self._services, settings=settings, prompts=overrides.texts())

    async def load_models(self, overrides: Overrides) -> None:
        """Ahead of a job, since loading takes far longer than its time-outs allow."""
        configured = self._services.settings.planner
        wanted = (
            overrides.settings.get("planner.adapter", configured.adapter),
            overrides.settings.get("planner.reward_model", configured.reward_model),
        )
        if any(wanted) and wanted != self._loaded:
            holders = (self._services.planner, self._services.verifier)
            for holder, model in zip(holders, wanted, strict=True):
                if model:
                    await cast(Loading, holder).load(model)
            self._loaded = wanted

    async def follow(self) -> None:
        """Jobs keep the old release until the new one's models are ready, or if they never are."""
        new = await asyncio.to_thread(self._store.live)
        is_put_off = self._failed and self._failed[0] == new and self._clock() < self._failed[1]
        if new == self.overrides or is_put_off:
            return
        try:
            await self.load_models(new)
        except ManyhopError as error:
            logger.error("a release's model did not load", extra={"cause": str(error)})
            self._failed = (new, self._clock() + _RETRY_S)
        else:
            self.overrides = new
