"""keelwatch shore: the commands that change something, each on the record."""

import os
import pwd
from argparse import Namespace
from datetime import timedelta

from keelwatch.cli.output import Exit, emit, say
from keelwatch.cli.shore import read_shore
from keelwatch.core.clock import utc_text
from keelwatch.evidence.record import microseconds
from keelwatch.shore import access, sites
from keelwatch.shore.access import Principal
from keelwatch.shore.centre import Centre


def administrator() -> Principal:
    """Whoever can read the keys may do anything."""
    names = (user.pw_name for user in pwd.getpwall() if user.pw_uid == os.getuid())
    return Principal(f"{next(names, f'user {os.getuid()}')} (command line)", "admin")


def _centre(options: Namespace) -> Centre:
    return Centre.open(read_shore(options.config))


def invite(options: Namespace) -> Exit:
    centre, described = _centre(options), {"name": options.name, "fleet": options.fleet}
    valid = timedelta(days=options.days)
    say(sites.invite(centre.journal, centre.authority, administrator(), options.site, valid=valid, **described))
    return Exit.OK


def describe(options: Namespace) -> Exit:
    sites.describe(_centre(options).journal, administrator(), options.site, name=options.name, fleet=options.fleet)
    return Exit.OK


def revoke(options: Namespace) -> Exit:
    stolen_at_us = options.key_stolen and microseconds(options.key_stolen)
    sites.revoke(_centre(options).journal, administrator(), options.site, options.reason, key_stolen_at_us=stolen_at_us)
    return Exit.OK


def outage(options: Namespace) -> Exit:
    until_us = options.until and microseconds(options.until)
    from_us = options.starts_at and microseconds(options.starts_at)
    sites.declare_outage(_centre(options).journal, administrator(), options.site, until_us, options.reason, from_us)
    return Exit.OK


def act(options: Namespace) -> Exit:
    _centre(options).actions.act(administrator(), options.incident, options.action, revision=options.revision)
    return Exit.OK


def create_token(options: Namespace) -> Exit:
    holder = Principal(options.name, options.role, options.fleet and frozenset(options.fleet))
    say(access.create_token(_centre(options).journal, administrator(), holder, options.days))
    return Exit.OK


def list_tokens(options: Namespace) -> Exit:
    for holder, until_us in access.list_tokens(_centre(options).database, administrator()):
        fleets, until = None if holder.fleets is None else sorted(holder.fleets), until_us and utc_text(until_us)
        if options.json:
            emit({"name": holder.name, "role": holder.role, "fleets": fleets, "until": until})
        else:
            say(f"{holder.name}: {holder.role} of {', '.join(fleets or ['every fleet'])}, until {until or 'revoked'}")
    return Exit.OK


def revoke_token(options: Namespace) -> Exit:
    access.revoke_token(_centre(options).journal, administrator(), options.name)
    return Exit.OK
