"""keelwatch shore: the commands that only read."""

from argparse import Namespace
from collections.abc import Callable, Sequence

from pydantic import BaseModel, ValidationError

from keelwatch.cli.output import Exit, emit, say
from keelwatch.cli.shore import read_shore
from keelwatch.cli.shore_admin import administrator
from keelwatch.core.errors import InputError
from keelwatch.core.settings_file import describe
from keelwatch.shore import views
from keelwatch.shore.archive import Archive
from keelwatch.shore.centre import Centre
from keelwatch.shore.spreadsheet import csv_chunks
from keelwatch.shore.trust_file import trust_file


def sites(options: Namespace) -> Exit:
    def line(site: views.Site) -> str:
        seen = f"last heard {site.seen_at:%Y-%m-%d %H:%M:%S}" if site.seen_at else "never heard"
        copied = f"{site.copied:,} of {site.witnessed:,} records"
        return f"{site.id} ({site.name}, {site.fleet}): {site.state}, {seen}, {copied}; {site.status.text}"

    return _list(options, _archive(options).sites(administrator()), line, None)


def incidents(options: Namespace) -> Exit:
    def line(one: views.Incident) -> str:
        state = f"{'active' if one.active else 'cleared'}, {one.state}, revision {one.revision}"
        if one.active and one.stale:
            state += ", stale"
        return (
            f"{one.opened_at:%Y-%m-%d %H:%M:%S}  {one.site}  {one.severity} {one.kind}  {one.sensor}  {state}  {one.id}"
        )

    page = _archive(options).incidents(administrator(), _query(options, views.IncidentQuery))
    return _list(options, page.incidents, line, page.next)


def records(options: Namespace) -> Exit:
    def line(one: views.Record) -> str:
        record, body = one.record, one.record["body"]
        gist = " ".join(str(body[name]) for name in ("severity", "kind", "state", "action", "by") if name in body)
        return (
            f"{record['observed_at']}  {one.site or '(shore)'}  {record['sensor']}  {record['kind']}  {gist}".rstrip()
        )

    archive, query = _archive(options), _query(options, views.RecordQuery)
    if options.csv:
        archive.records(administrator(), query)  # a refusal should leave no file behind
        with options.csv.open("xb") as file:
            file.writelines(csv_chunks(archive.all_records(administrator(), query)))
        return Exit.OK
    page = archive.records(administrator(), query)
    return _list(options, page.records, line, page.next)


def trust(options: Namespace) -> Exit:
    centre = Centre.open(read_shore(options.config))
    print(trust_file(centre.database, centre.journal.origin, administrator()), end="")
    return Exit.OK


def _archive(options: Namespace) -> Archive:
    return Centre.open(read_shore(options.config)).archive


def _query[Query: views.RecordQuery](options: Namespace, model: type[Query]) -> Query:
    asked = {name: getattr(options, name) for name in views.RecordQuery.model_fields}
    for name in ("site", "kind", "severity"):
        asked[name] = [word for words in asked[name] for word in words.split(",")]
    try:
        return model.model_validate(asked)
    except ValidationError as error:
        raise InputError(describe(error)) from error


def _list[Item: BaseModel](
    options: Namespace, items: Sequence[Item], line: Callable[[Item], str], following: str | None
) -> Exit:
    for item in items:
        emit(item.model_dump(mode="json")) if options.json else say(line(item))
    if following:
        say(f"There are more: add --cursor {following}", aside=True)
    elif not items:
        say("There are none.", aside=True)
    return Exit.OK
