"""A site's own console."""

from dataclasses import replace

from keelwatch.console.desk import Desk
from keelwatch.core.errors import InputError
from keelwatch.runtime.site_store import SiteStore
from keelwatch.watch.settings import SiteFile


def desk_of(site: SiteFile) -> Desk:
    if not site.console:
        raise InputError("the site file has no `console` setting")
    store = SiteStore.open(site.store, create=True)
    key = store.key()
    destinations = {f"{key.verifier.name} {name}": to for name, to in site.alerts.items()}
    desk = Desk.on_site(site.console, site.name, store.database, store.blobs, key, destinations)
    return replace(desk, cameras=site.cameras)
