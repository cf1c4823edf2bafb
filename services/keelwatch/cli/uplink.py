"""keelwatch uplink, for a store that `scan` fills. `keelwatch run` has an uplink of its own."""

import logging
import signal
import threading
from argparse import Namespace

from pydantic import ValidationError

from keelwatch.cli.output import Exit, counted, say
from keelwatch.core.clock import now_us
from keelwatch.core.errors import InputError
from keelwatch.core.settings_file import describe
from keelwatch.core.settings_types import read_secret
from keelwatch.evidence.checkpoint import Checkpoint
from keelwatch.evidence.note import SigningKey
from keelwatch.runtime.site_store import KEY, SiteStore
from keelwatch.signer.stage import Signer
from keelwatch.store.log import LogWriter, head
from keelwatch.uplink import enrolment
from keelwatch.uplink.identity import Identity
from keelwatch.uplink.settings import UplinkSettings
from keelwatch.uplink.uplink import Uplink

_GIVE_UP_S = 60


def enrol(options: Namespace) -> Exit:
    settings, invitation = _settings(options), Identity.from_token(read_secret(options.token_file))
    store = SiteStore.open(options.store, create=True)
    key = store.new_log_key() if options.new_log and not _is_unused(store) else store.key()
    given = enrolment.enrol(settings, store.database, key.verifier.name, invitation, _appender(store, key))
    say(f"Enrolled as {given.site}, with the key {key.verifier}")
    if given.predecessor:
        old = Checkpoint.claimed(given.predecessor)
        say(f"This log succeeds {old.origin}, of which shore saw {counted(old.size, 'record')}.")
    return Exit.OK


def run(options: Namespace) -> Exit:
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("keelwatch").setLevel(logging.INFO)
    settings, store, stopping = _settings(options), SiteStore.open(options.store, create=False), threading.Event()
    key = store.key()
    if not (options.token_file or Identity.read(store.database, key.verifier.name)):
        raise InputError(f"{options.store} is not enrolled: give an invitation with --token-file")
    uplink = Uplink(settings, store.database, store.blobs, key.verifier.name, _appender(store, key))
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: stopping.set())
    if options.until_sent:
        uplink.send_all(stopping, _GIVE_UP_S)
        say(f"Shore holds {counted(uplink.standing.copied, 'record')}.")
    else:
        uplink.run(stopping)
    return Exit.OK


def _settings(options: Namespace) -> UplinkSettings:
    try:
        return UplinkSettings.model_validate(
            {name: getattr(options, name, None) for name in UplinkSettings.model_fields}
        )
    except ValidationError as error:
        raise InputError(describe(error)) from error


def _is_unused(store: SiteStore) -> bool:
    """As after an attempt that did not reach shore, which should not leave a log behind each time."""
    if not (store.folder / KEY).exists():
        return False
    origin = LogWriter(store.database, store.key()).key.verifier.name
    return not head(store.database, origin).size and not Identity.read(store.database, origin)


def _appender(store: SiteStore, key: SigningKey) -> enrolment.Append:
    signer, writer = Signer(key), LogWriter(store.database, key)
    return lambda events: writer.append([signer.record(event, now_us()) for event in events])
