"""The log commands that work on a store."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import select

from keelwatch.cli.log_verify import tell, trusted
from keelwatch.cli.output import Exit, complain, counted, emit, say
from keelwatch.core.errors import InputError, VerificationError
from keelwatch.core.files import printable
from keelwatch.evidence.note import VerifierKey
from keelwatch.evidence.record import microseconds
from keelwatch.runtime.rotation import rotate_key
from keelwatch.runtime.site_store import KEY, SiteStore
from keelwatch.signer.keys import create_key, next_key_file, read_key
from keelwatch.store.audit import audit as audit_store
from keelwatch.store.backup import back_up
from keelwatch.store.blobs import Blobs
from keelwatch.store.database import Database
from keelwatch.store.export import Selection, disclosures_of
from keelwatch.store.export import export as export_logs
from keelwatch.store.log import LogWriter, origins, verifier_keys
from keelwatch.store.schema import site_logs

if TYPE_CHECKING:
    from keelwatch.shore.settings import ShoreSettings


def _opened(options: Namespace) -> tuple[Database, Blobs]:
    if options.config:
        from keelwatch.services.config import read_config  # noqa: PLC0415 - needs the services extra
        from keelwatch.services.stores import open_blobs, open_database  # noqa: PLC0415

        config = read_config(options.config)
        return open_database(config), open_blobs(config)
    if options.shore:
        from keelwatch.shore.centre import open_store  # noqa: PLC0415 - slow to import

        return open_store(_shore(options))
    store = SiteStore.open(options.store, create=False)
    return store.database, store.blobs


def _shore(options: Namespace) -> ShoreSettings:
    from keelwatch.cli.shore import read_shore  # noqa: PLC0415 - slow to import

    return read_shore(options.shore)


def key(options: Namespace) -> Exit:
    if not (options.config or options.shore) and not origins(
        (store := SiteStore.open(options.store, create=True)).database
    ):
        LogWriter(store.database, store.key())
        complain(f"{options.store} had no log, so an empty one was begun")
    for verifier in verifier_keys(_opened(options)[0]):
        _print_key(options, verifier)
    return Exit.OK


def export(options: Namespace) -> Exit:
    database, blobs = _opened(options)
    since_us, until_us = (microseconds(moment) if moment else None for moment in (options.since, options.until))
    kept = _kept(options.kept) if options.kept else []
    selection = Selection(options.incident, since_us, until_us, options.withhold_positions, kept)
    done = export_logs(database, blobs, options.out, selection, _logs(database, options.site))
    for digest in done.missing_pictures:
        complain(f"the store has lost the picture {digest}, so the bundle will not verify")
    if options.json:
        emit({"bundle": printable(options.out)} | vars(done))
    else:
        say(f"{options.out}: {counted(done.records, 'record')} and {counted(done.pictures, 'picture')}.")
    return Exit.FAILED_VERIFICATION if done.missing_pictures else Exit.OK


def disclose(options: Namespace) -> Exit:
    if not (options.record or options.incident):
        raise InputError("say whose positions: --record ID or --incident ID")
    lines = disclosures_of(_opened(options)[0], options.record, options.incident)
    with options.out.open("xb") as file:
        file.write(lines)
    say(f"{options.out}: {counted(len(lines.splitlines()), 'position')}.", aside=options.json)
    return Exit.OK


def audit(options: Namespace) -> Exit:
    trust = trusted(options)
    status = tell(audit_store(*_opened(options), trust, ashore=bool(options.shore)), as_json=options.json)
    if not trust:
        say(
            "The keys were taken from the store itself. With --trust, a replaced key is caught too.", aside=options.json
        )
    return status


def rotate(options: Namespace) -> Exit:
    key_file = _key_file(options)
    if options.prepare:
        if options.prepare.exists():
            raise InputError(f"{options.prepare} exists already")
        create_key(options.prepare, read_key(key_file).verifier.name)
        say(f"Put {options.prepare} at {next_key_file(key_file)} for every writer, then rotate.", aside=options.json)
        return Exit.OK
    _print_key(options, rotate_key(_opened(options)[0], key_file))
    if next_key_file(key_file).exists():
        complain(f"{key_file} is read-only: replace it with {next_key_file(key_file).name} wherever it is kept")
    return Exit.OK


def backup(options: Namespace) -> Exit:
    shore = _shore(options) if options.shore else None
    if options.config or (shore and not shore.store):
        raise InputError("this store is on Postgres: back it up with pg_dump, then copy the pictures and the keys")
    _opened(options)
    if shore and shore.store:
        back_up(shore.store, filter(Path.is_file, shore.keys.iterdir()), options.out, "keys")
    else:
        back_up(options.store, options.store.glob(f"{KEY}*"), options.out)
    say(f"{options.out} holds a copy of the store. It holds the private keys too: keep it safe.", aside=options.json)
    return Exit.OK


def _kept(paths: list[Path]) -> list[bytes]:
    from keelwatch.evidence.trust_file import kept_files, read_kept  # noqa: PLC0415 - slow to import

    try:
        return [one.note for file in kept_files(paths) for one in read_kept(file, [])]
    except VerificationError as error:
        raise InputError(f"--kept: {error}") from error


def _key_file(options: Namespace) -> Path:
    if options.config:
        from keelwatch.services.config import read_config  # noqa: PLC0415 - needs the services extra

        config = read_config(options.config)
        return config.site(options.site or (config.sites[0].origin if len(config.sites) == 1 else "(--site)")).key_file
    folder: Path = _shore(options).keys if options.shore else options.store
    return folder / KEY


def _logs(database: Database, named: list[str]) -> list[str]:
    with database.reading() as connection:
        sites = {row.origin: row.site for row in connection.execute(select(site_logs))}
    known = origins(database)
    if unknown := [name for name in named if name not in known and name.lower() not in sites.values()]:
        raise InputError(f"the store has no site or log {unknown[0]}")
    return [origin for origin in known if any(name == origin or name.lower() == sites.get(origin) for name in named)]


def _print_key(options: Namespace, verifier: VerifierKey) -> None:
    if options.json:
        emit({"origin": verifier.name, "key": str(verifier)})
    else:
        say(str(verifier))
