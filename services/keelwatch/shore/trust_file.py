"""The keys that an auditor needs, as `keelwatch log verify --trust` reads them."""

import yaml
from sqlalchemy import select

from keelwatch.core.clock import utc_text
from keelwatch.shore.access import Principal
from keelwatch.shore.centre import witness_keys
from keelwatch.store.database import Database
from keelwatch.store.log import first_key, origins
from keelwatch.store.schema import revoked_keys, site_logs, sites


def trust_file(database: Database, own_origin: str, who: Principal) -> str:
    logs, owned = (
        origins(database),
        select(site_logs.c.origin, sites.c.fleet).join(sites, sites.c.id == site_logs.c.site),
    )
    with database.reading() as connection:
        hidden = {origin for origin, fleet in connection.execute(owned) if not who.sees(fleet)}
        revoked = [row for row in connection.execute(select(revoked_keys)) if row.key.partition("+")[0] not in hidden]
        listed = {
            "sites": [str(first_key(connection, origin)) for origin in logs if origin not in hidden],
            "witnesses": witness_keys(connection, own_origin),
            "revoked": [{"key": key, "at": utc_text(at_us)} for key, at_us in revoked],
            "checkpoints": [],
        }
    return yaml.safe_dump(listed, sort_keys=False, width=1000)
