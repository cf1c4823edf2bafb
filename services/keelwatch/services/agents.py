"""Cameras' frames flow through Faust agents. Frames are perishable: what must not be lost takes `consume` instead."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from typing import Any

import faust

from keelwatch.core.errors import BrokerError
from keelwatch.core.health import Health
from keelwatch.services.bus import Bus
from keelwatch.services.metrics import LAG
from keelwatch.services.pictures import PictureWorker

_LONGEST_FRAME_S = 300


class Agent:
    def __init__(self, bus: Bus, health: Health, worker: PictureWorker) -> None:
        self._bus, self._health, self._worker, self._name = bus, health, worker, worker.source.name
        health.report(self._name, "starting")

    def run(self) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            asyncio.run(self._serve(scratch))

    async def _serve(self, scratch: str) -> None:
        app, busy = self._app(scratch), asyncio.Lock()

        async def frames(stream: Any) -> AsyncIterator[None]:
            # Faust would acknowledge a frame on any exception or cancellation, so that is done by hand.
            async for event in stream.noack().events():
                async with busy:
                    if await asyncio.to_thread(self._pass_on, event.key, event.value):
                        await stream.ack(event)
                message = event.message
                LAG.labels(self._name, message.partition).set(
                    max(0, (app.consumer.highwater(message.tp) or 0) - message.offset - 1)
                )
                yield

        topic = app.topic(
            self._bus.name(self._worker.source), key_serializer="raw", value_serializer="raw", allow_empty=True
        )
        app.agent(topic, name="frames", concurrency=1)(frames)  # with more, a commit could pass unfinished frames
        await app.start()
        self._health.report(self._name)
        while not self._health.stopping.is_set():
            if app.should_stop or app.crashed:
                raise BrokerError(f"the agent of {self._name} stopped")
            if not busy.locked():
                self._health.beat(self._name, _LONGEST_FRAME_S)
            await asyncio.sleep(0.2)
        async with busy:
            await app.commit(None)
            await app.stop()

    def _pass_on(self, key: bytes | None, value: bytes | None) -> bool:
        self._health.beat(self._name, _LONGEST_FRAME_S)
        letters = self._worker.letters(key, value)
        while True:
            try:
                self._bus.send(letters)
            except BrokerError as error:
                self._health.report(self._name, str(error))
                if self._health.stopping.wait(1):
                    return False
            else:
                self._health.report(self._name)
                return True

    def _app(self, scratch: str) -> Any:
        kafka = self._bus.settings
        tls = kafka.tls.context() if kafka.tls else None
        credentials = faust.SSLCredentials(tls) if tls else None
        if sasl := kafka.sasl:
            credentials = faust.SASLCredentials(
                username=sasl.username, password=self._bus.password, mechanism=sasl.mechanism, ssl_context=tls
            )
        return faust.App(
            self._bus.name(f"{self._bus.service}.{self._name}"),
            broker=[f"kafka://{server}" for server in kafka.servers],
            broker_credentials=credentials,
            broker_session_timeout=kafka.session_timeout_s,
            broker_heartbeat_interval=1,
            broker_commit_interval=1,
            broker_check_crcs=False,
            consumer_auto_offset_reset="earliest",
            stream_buffer_maxsize=64,
            stream_recovery_delay=0,
            stream_wait_empty=False,
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
            datadir=scratch,
            loop=asyncio.get_running_loop(),
        )
