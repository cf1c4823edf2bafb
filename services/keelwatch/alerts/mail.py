"""Sends an alert as plain-text e-mail, in which nothing that a ship or a person wrote can be more than text."""

import smtplib
from collections.abc import Sequence
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate
from typing import Any

import orjson

from keelwatch.alerts.courier import MessageRejectedError, Undelivered
from keelwatch.alerts.settings import Email
from keelwatch.core.ids import sha256
from keelwatch.core.tls import describe_connection_error
from keelwatch.store.outbox import Message

_TIMEOUT_S, _LONGEST_SUBJECT = 20, 200
_PORTS = {"starttls": 587, "tls": 465, "none": 25}
_FIRST_PERMANENT_CODE = 500
_TOO_LARGE = 552
_SERVICE_UNAVAILABLE = 421


class MailSender:
    def __init__(self, settings: Email) -> None:
        self._settings, self._login, self._tls = settings, settings.login(), settings.tls.context()
        self._pending_recipients: dict[str, list[str]] = {}
        """By message id: the recipients that were refused when the others were accepted."""

    def __call__(self, message: Message) -> None:
        """Send `message` to each recipient that does not have it yet, and raise Undelivered unless all accept it."""
        recipients = self._pending_recipients.get(message.id, self._settings.to)
        refused = self._submit(self._letter(message), recipients)
        if not refused:
            self._pending_recipients.pop(message.id, None)
            return
        self._pending_recipients[message.id] = list(refused)
        # By position, as the reason goes into the signed log, which must hold no one's address.
        failures = (f"recipient {self._settings.to.index(to) + 1} ({code})" for to, (code, _) in refused.items())
        raise MessageRejectedError(f"the mail server refused {', '.join(failures)}")

    def _submit(self, letter: EmailMessage, recipients: Sequence[str]) -> dict[str, tuple[int, bytes]]:
        """Return the SMTP reply for each recipient that was refused."""
        try:
            with self._connect() as server:
                if self._settings.security == "starttls":
                    server.starttls(context=self._tls)
                if self._login:
                    server.login(*self._login)
                return server.send_message(letter, to_addrs=recipients)
        except smtplib.SMTPRecipientsRefused as error:
            if any(code == _SERVICE_UNAVAILABLE for code, _ in error.recipients.values()):  # no one was sent it
                raise Undelivered(f"the mail server answered {_SERVICE_UNAVAILABLE}") from None
            return error.recipients
        except smtplib.SMTPResponseException as error:
            is_content_rejected = isinstance(error, smtplib.SMTPDataError) and error.smtp_code >= _FIRST_PERMANENT_CODE
            error_type = MessageRejectedError if is_content_rejected or error.smtp_code == _TOO_LARGE else Undelivered
            raise error_type(f"the mail server answered {error.smtp_code}") from None
        except (OSError, UnicodeError) as error:
            raise Undelivered(f"the mail server cannot be used ({describe_connection_error(error)})") from None

    def _connect(self) -> smtplib.SMTP:
        settings = self._settings
        port = settings.port or _PORTS[settings.security]
        if settings.security == "tls":
            return smtplib.SMTP_SSL(settings.host, port, timeout=_TIMEOUT_S, context=self._tls)
        return smtplib.SMTP(settings.host, port, timeout=_TIMEOUT_S)

    def _letter(self, message: Message) -> EmailMessage:
        alert, settings, letter = orjson.loads(message.payload), self._settings, EmailMessage(SMTP)
        subject = _one_line(f"[{alert['severity'].upper()}] {alert['site']}: {alert['text']}")
        # The mail library would decode an encoded word, line breaks and all.
        letter["Subject"] = subject.replace("=?", "= ?")[:_LONGEST_SUBJECT]
        letter["From"], letter["To"], letter["Date"] = settings.sender, ", ".join(settings.to), formatdate()
        letter["Message-ID"] = f"<{sha256(message.id.encode())[:40]}@{settings.sender.partition('@')[2]}>"
        letter["Auto-Submitted"] = "auto-generated"
        parts = map(_paragraph, (alert, *alert.get("incidents", ())))
        letter.set_content("\n\n".join(parts), cte="quoted-printable")
        return letter


def _paragraph(alert: dict[str, Any]) -> str:
    facts = {"Site": "site", "Severity": "severity", "Seen": "observed_at", "Incident": "incident", "Open": "link"}
    lines = [alert["text"], *(f"{label}: {alert[name]}" for label, name in facts.items() if alert.get(name))]
    return "\n".join(map(_one_line, lines))


def _one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)
