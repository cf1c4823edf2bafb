"""Follows the site's own log: queues each alarm for the crew, and keeps the orders that are in force."""

from collections.abc import Callable
from typing import Any

from keelwatch.store.database import Database
from keelwatch.store.following import follow
from keelwatch.store.incidents import is_muted
from keelwatch.store.log import record_count
from keelwatch.store.marks import read_mark, write_mark
from keelwatch.watch.alert_delivery import AlertDelivery
from keelwatch.watch.alert_payload import build_alert
from keelwatch.watch.orders import Orders
from keelwatch.watch.saved_state import ORDERS_CODEC, ORDERS_MARK
from keelwatch.watch.settings import Watched
from keelwatch.watch.suppressions import SuppressionSchedule


class Dispatch:
    def __init__(self, origin: str, site: Watched, database: Database, told: Callable[[dict[str, Any]], None]) -> None:
        self._origin, self._site, self._database = origin, site, database
        self.delivery = AlertDelivery(origin, site, database, told)
        self.couriers = self.delivery.couriers
        with database.writing(f"dispatch {origin}") as connection:
            saved = read_mark(connection, origin, ORDERS_MARK)
            self.orders = ORDERS_CODEC.validate_json(saved) if saved else Orders(record_count(connection, origin))
            write_mark(connection, origin, ORDERS_MARK, ORDERS_CODEC.dump_json(self.orders))
        self.suppressions = SuppressionSchedule(origin, database)

    def catch_up(self) -> None:
        while self._next_page():
            pass

    def suppressed_zones(self, camera: str) -> list[str]:
        return self.suppressions.get_zones(camera)

    def _next_page(self) -> bool:
        alerts = []
        with self._database.writing(f"dispatch {self._origin}") as connection:
            if not (page := follow(connection, self._origin, "dispatch")):
                return False
            orders = ORDERS_CODEC.validate_json(read_mark(connection, self._origin, ORDERS_MARK) or b"")
            for position, _, record, disclosures in page:
                orders.obey(record)
                if (
                    record["kind"].startswith("incident.")
                    and position >= orders.alerts_from
                    and not is_muted(connection, record)
                ):
                    alerts.append(build_alert(self._site.name, record, disclosures))
                    self.delivery.add_to_outbox(connection, alerts[-1])
            write_mark(connection, self._origin, ORDERS_MARK, ORDERS_CODEC.dump_json(orders))
        self.orders = orders
        self.suppressions.notice_records([record for _, _, record, _ in page])
        self.delivery.confirm_dispatch([row.record["id"] for row in page if row.record["incident"]], alerts)
        return True
