"""Checks what a log's records point to, and sums up what they say."""

from collections import defaultdict
from collections.abc import Callable, Container

import orjson

from keelwatch.evidence.canonical import Json
from keelwatch.evidence.coverage import COVERAGE_KINDS, Coverage
from keelwatch.evidence.record import FORMAT_VERSION, MALFORMED, RECORDS_LOST, parse_utc
from keelwatch.evidence.verdict import DeclaredLoss, Verdict

_NOTABLE = frozenset(("incident.opened", "log.succeeded", "shore.rewound", "evidence.removed", RECORDS_LOST))


class Contents:
    def __init__(self, verdict: Verdict, digest_of: Callable[[str], str | None], place: str) -> None:
        """`digest_of` hashes the picture of that name, if it is there. `place` words a record's number."""
        self._verdict, self._digest_of, self._place = verdict, digest_of, place
        self._coverage = Coverage()
        self._kinds: defaultdict[str, int] = defaultdict(int)
        self._first, self._last, self._last_logged = "~", "", ""
        self._stories: dict[str, str] = {}
        self._holed: set[str] = set()
        self.present: set[str] = set()
        self._absent: dict[str, int] = {}
        self._removed: set[str] = set()

    def check(self, line: bytes) -> Json | None:
        """Returns the record, if it is one."""
        verdict = self._verdict
        verdict.records += 1
        try:
            record: Json = orjson.loads(line)
            if record["origin"] != verdict.origin:
                self.fail(f"belongs to another log, {record['origin']}")
            if record["v"] > FORMAT_VERSION:
                self.fail(f"has format {record['v']}; verify it with a newer Keelwatch")
            for digest in record.get("evidence", ()):
                self._picture(str(digest))
            kind, at, self._last_logged = record["kind"], record["observed_at"], record["logged_at"]
            if not isinstance(kind, str) or not isinstance(record["body"], dict):
                raise TypeError
            self._kinds[kind] += 1
            if at < self._first:  # the format's times sort as text
                self._first = at
            if at > self._last:
                self._last = at
            if kind in COVERAGE_KINDS:
                self._coverage.take(record)
            if kind in _NOTABLE:
                self._sum_up(record)
            if verdict.excerpt:
                self._follow_story(record)
        except MALFORMED:
            self.fail("is not a Keelwatch record")
            return None
        return record

    def finish(self, awaited: Container[str], *, withheld: bool) -> None:
        verdict = self._verdict
        verdict.pictures, verdict.removed_pictures = len(self.present), len(self._removed)
        for digest, number in self._absent.items():
            if withheld:
                verdict.withheld = True
            elif digest in awaited:
                verdict.awaited_pictures += 1
            else:
                self.fail(f"names the picture evidence/{digest}, which is missing", number)
        verdict.kinds.update(self._kinds)
        verdict.incomplete_incidents = sorted(map(str, self._holed))
        try:
            if self._kinds:
                verdict.first_observed_us, verdict.last_observed_us = parse_utc(self._first), parse_utc(self._last)
                verdict.watches = [] if verdict.excerpt else self._coverage.watches(parse_utc(self._last_logged))
        except MALFORMED:
            verdict.fail("a record's time is not in ISO 8601")

    def fail(self, fault: str, number: int | None = None) -> None:
        self._verdict.fail(f"{self._place.format(number or self._verdict.records)} {fault}")

    def _picture(self, digest: str) -> None:
        if digest in self.present or digest in self._absent:
            return
        self._removed.discard(digest)  # it was stored anew after its removal
        if (found := self._digest_of(digest)) is None:
            self._absent[digest] = self._verdict.records
            return
        self.present.add(digest)
        if found != digest:
            self.fail(f"names the picture evidence/{digest}, which was swapped or altered")

    def _sum_up(self, record: Json) -> None:
        verdict, kind, body = self._verdict, record["kind"], record["body"]
        if kind == "incident.opened":
            verdict.incidents[str(body.get("kind", "unknown"))] += 1
        elif kind == "log.succeeded":
            verdict.succeeds = str(body["predecessor"])
        elif kind == RECORDS_LOST:
            verdict.declared_losses.append(DeclaredLoss(int(body["signed"]), int(body["remaining"])))
        elif kind == "shore.rewound":
            verdict.shore_rewound += 1
        elif kind == "evidence.removed":
            self._removed.update(digest for digest in body["removed"] if self._absent.pop(digest, None))

    def _follow_story(self, record: Json) -> None:
        if record["kind"].startswith("incident."):
            if record["previous"] != self._stories.get(record["incident"]):
                self._holed.add(record["incident"])
            self._stories[record["incident"]] = record["id"]
