"""Runs a network on Triton, over gRPC, with the frame in shared memory where both are on one host."""

import atexit
import contextlib
import logging
import secrets
import time

import numpy as np
from tritonclient import grpc as triton
from tritonclient.utils import InferenceServerException, shared_memory

from keelwatch.core.arrays import Floats, Pixels
from keelwatch.core.errors import ModelError
from keelwatch.core.settings_types import is_loopback
from keelwatch.detect.card import INPUT, Model
from keelwatch.services.config import Triton

_REGION_BYTES = 8 * 2**20
_RECHECK_S = 10
_CHANNEL = [
    ("grpc.max_send_message_length", 2**27),
    ("grpc.max_receive_message_length", 2**27),
    ("grpc.max_reconnect_backoff_ms", 1000),
]
log = logging.getLogger(__name__)


class TritonEngine:
    """For one thread: its region of shared memory holds one frame."""

    def __init__(self, model: Model, settings: Triton) -> None:
        self._model, self._settings = model, settings
        tls = settings.tls
        files = (
            {"root_certificates": tls.ca, "private_key": tls.key, "certificate_chain": tls.certificate} if tls else {}
        )
        self._client = triton.InferenceServerClient(settings.url, ssl=bool(tls), channel_args=_CHANNEL, **files)
        self._outputs: list[str] = []
        self._checked_at: float | None = None
        self._region_name, self._region = f"keelwatch-{secrets.token_hex(8)}", None
        self.sharing = False
        if settings.shared_memory and is_loopback(settings.url):
            self._region = shared_memory.create_shared_memory_region(
                self._region_name, f"/{self._region_name}", _REGION_BYTES
            )
            atexit.register(self.close)

    def __call__(self, pixels: Pixels) -> list[Floats]:
        for last_try in (self._checked_at is None, True):  # a restarted Triton has forgotten the region
            try:
                return self._infer(pixels)
            except InferenceServerException as error:
                self._checked_at = None
                if last_try:
                    status = str(error.status()).removeprefix("StatusCode.")
                    if status == "UNAVAILABLE" and self._settings.tls:  # the message names a TLS failure's cause
                        status = f"{status}: {error.message()}"
                    raise ModelError(
                        f"Triton at {self._settings.url} cannot run {self._model.name} ({status})"
                    ) from error
        raise AssertionError

    def close(self) -> None:
        if self._region:
            with contextlib.suppress(InferenceServerException):
                self._client.unregister_system_shared_memory(self._region_name, client_timeout=1)
            shared_memory.destroy_shared_memory_region(self._region)
            self._region = None

    def _infer(self, pixels: Pixels) -> list[Floats]:
        if self._checked_at is None or time.monotonic() - self._checked_at > _RECHECK_S:
            self._check()
        tensor = triton.InferInput(INPUT, [1, *pixels.shape], "UINT8")
        if self.sharing and pixels.nbytes <= _REGION_BYTES:
            shared_memory.set_shared_memory_region(self._region, [pixels])
            tensor.set_shared_memory(self._region_name, pixels.nbytes)
        else:
            tensor.set_data_from_numpy(pixels[None])
        result = self._client.infer(self._model.name, [tensor], client_timeout=self._settings.timeout_s)
        contents = result.get_response().raw_output_contents
        if len(contents) != len(self._outputs) or not all(contents):  # or a broken model might pass for a calm sea
            raise ModelError(f"Triton returned empty tensors for {self._model.name}")
        return [np.asarray(result.as_numpy(name)[0], np.float32) for name in self._outputs]

    def _check(self) -> None:
        timeout_s = self._settings.timeout_s
        config = self._client.get_model_config(self._model.name, client_timeout=timeout_s).config
        if config.parameters["sha256"].string_value != self._model.digest:
            raise ModelError(f"Triton serves other weights as {self._model.name} than this service has")
        self._outputs = [output.name for output in config.output]
        if self._region and self._checked_at is None:
            try:
                self._client.unregister_system_shared_memory(self._region_name, client_timeout=timeout_s)
                self._client.register_system_shared_memory(
                    self._region_name, f"/{self._region_name}", _REGION_BYTES, client_timeout=timeout_s
                )
                self.sharing = True
            except InferenceServerException as error:
                log.info("frames go to Triton over gRPC, as it cannot use our shared memory: %s", error)
                self.sharing = False
        self._checked_at = time.monotonic()
