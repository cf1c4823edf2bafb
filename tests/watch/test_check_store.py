"""`keelwatch check` names damage in the site's store."""

import contextlib

from keelwatch.core.picture import encoded
from keelwatch.runtime.site_store import SiteStore
from keelwatch.store.marks import SITUATION, Mark
from tests.support import keelwatch, seascape


def test_check_fails_on_a_saved_state_that_is_cut_in_half(tmp_path):
    assert keelwatch("init", tmp_path).status == 0
    (tmp_path / "sea.jpg").write_bytes(encoded(seascape(), ".jpg"))
    assert keelwatch("scan", tmp_path / "sea.jpg", "--json", "--store", tmp_path / "store").status == 0
    assert "ok     store" in keelwatch("check", tmp_path / "site.yaml").out

    store = SiteStore.open(tmp_path / "store", create=False)
    with contextlib.closing(store.database):
        Mark(store.database, store.key().verifier.name, SITUATION).save(b'{"sensors": {"inb')
    checked = keelwatch("check", tmp_path / "site.yaml")
    assert checked.status == 2
    assert "FAILED store: the saved situation state is damaged" in checked.out
