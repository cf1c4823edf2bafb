"""Publishes a message to an MQTT broker, and waits until the broker has taken it."""

import time
from typing import Any

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from keelwatch.alerts.courier import MessageRejectedError, Undelivered
from keelwatch.alerts.settings import Mqtt
from keelwatch.core.tls import describe_connection_error
from keelwatch.store.outbox import Message

_TIMEOUT_S = 10
_NO_MATCHING_SUBSCRIBERS = 0x10
_PACKET_TOO_LARGE = 0x95
_PAYLOAD_FORMAT_INVALID = 0x99


class MqttSender:
    """Version 5, as only there does a broker say that it refused a message."""

    def __init__(self, settings: Mqtt) -> None:
        self._settings, self._login = settings, settings.login()
        self._tls = settings.tls.context() if settings.tls else None

    def __call__(self, message: Message) -> None:
        settings, answers = self._settings, list[ReasonCode]()

        def answered(client: Client, _: Any, __: Any, reason: ReasonCode, ___: Any) -> None:
            answers.append(reason)

        def on_disconnect(client: Client, _: Any, __: Any, reason: ReasonCode, ___: Any) -> None:
            if reason.value == _PACKET_TOO_LARGE:
                answers.append(reason)

        client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5, reconnect_on_failure=False)
        client.on_connect = client.on_publish = answered
        client.on_disconnect = on_disconnect
        if self._login:
            client.username_pw_set(*self._login)
        if self._tls:
            client.tls_set_context(self._tls)
        try:
            client.connect(settings.host, settings.port or (8883 if self._tls else 1883), keepalive=_TIMEOUT_S)
            _await(client, answers)
            client.publish(settings.topic, message.payload, qos=1)
            _await(client, answers)
        except OSError as error:
            raise Undelivered(f"the MQTT broker cannot be reached: {describe_connection_error(error)}") from None
        finally:
            client.disconnect()


def _await(client: Client, answers: list[ReasonCode]) -> None:
    deadline = time.monotonic() + _TIMEOUT_S
    while not answers:
        if (client.loop(0.5) or time.monotonic() > deadline) and not answers:
            raise Undelivered("the MQTT broker did not answer")
    reason = answers.pop()
    if reason.value == _NO_MATCHING_SUBSCRIBERS:  # a success code, but the broker discards the message
        raise Undelivered("the MQTT topic has no subscriber")
    if reason.value in (_PACKET_TOO_LARGE, _PAYLOAD_FORMAT_INVALID):
        raise MessageRejectedError(f"the MQTT broker refused the message: {reason}")
    if reason.is_failure:
        raise Undelivered(f"the MQTT broker refused: {reason}")
