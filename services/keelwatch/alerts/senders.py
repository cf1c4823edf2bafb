"""The sender for each kind of destination."""

from keelwatch.alerts.courier import Send
from keelwatch.alerts.mail import MailSender
from keelwatch.alerts.mqtt import MqttSender
from keelwatch.alerts.settings import Destination
from keelwatch.alerts.webhook import WebhookSender


def sender(destination: Destination) -> Send:
    if destination.mqtt:
        return MqttSender(destination.mqtt)
    if destination.email:
        return MailSender(destination.email)
    assert destination.webhook
    return WebhookSender(destination.webhook)
