"""A ship with a long backlog behind a bad link. Both ends are the real commands, and both get killed."""

import contextlib
import time

from keelwatch.core.ids import sha256
from keelwatch.store.log import record_count
from stack.deployment import KEELWATCH
from stack.servers import Process, wait_until
from tests.fleet.support import ADMIN, Ship, Shore, picture
from tests.fleet.thin_link import ThinLink

BACKLOG, STALL_S = 100_000, 70


def sail(folder):
    shore = Shore(folder / "shore")
    ship, link = Ship(folder / "ship", shore), ThinLink(shore.port, kbit_s=32, delay_s=0.3)
    ship.routine(BACKLOG)
    command = [*KEELWATCH, "uplink", "run", "--store", ship.folder, "--shore", link.address]
    uplink = Process("uplink", folder, [*command, "--token-file", ship.token_file, "--kbit-s", 10**6], 0)
    server, outages = shore.process(), []

    def copied():
        with shore.centre.database.reading() as connection:
            return record_count(connection, ship.origin)

    def outage(begin, length_s):
        before = copied()
        wait_until(lambda: copied() > before, "the backlog to move")
        begin()
        time.sleep(length_s / 2)
        incident = ship.alarm(picture=(jpeg := picture(len(outages))))
        ship.routine(50)
        time.sleep(length_s / 2)
        link.restore()
        back = time.monotonic()
        wait_until(lambda: any(one.id == incident for one in shore.incidents(ship.site)), "the alarm")
        found = {"alarm_s": time.monotonic() - back, "copied": copied(), "proof": shore.archive.proof(ADMIN, incident)}
        wait_until(lambda: any(one.thumbnail for one in shore.archive.story(ADMIN, incident).media), "the thumbnail")
        outages.append(found | {"thumbnail_s": time.monotonic() - back, "picture": sha256(jpeg)})

    with contextlib.ExitStack() as running:
        running.callback(link.close)
        for process in (server, uplink):
            running.callback(process.kill)
        server.start().wait()
        uplink.start()
        outage(link.stall, STALL_S)
        outage(link.cut, 4)
        outage(link.stall, STALL_S)
        link.kbit_s, link.delay_s, carried = None, 0, link.carried
        for share, process in ((0.2, uplink), (0.5, server)):
            wait_until(lambda share=share: copied() > share * BACKLOG, "the backlog", 300)
            process.kill()
            assert copied() < BACKLOG
            process.start()
        wait_until(lambda: copied() == ship.size, "the backlog", 300)
        wait_until(lambda: all(shore.centre.blobs.size(one["picture"]) for one in outages), "the pictures")
    print(outages, f"{(link.carried - carried) / BACKLOG:.0f} bytes a record")
    return shore, ship, outages
