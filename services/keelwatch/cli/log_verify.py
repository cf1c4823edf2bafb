"""keelwatch log verify. It imports nothing of the pipeline or the store."""

import os
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from keelwatch.cli.output import Exit, emit, say
from keelwatch.core.files import printable
from keelwatch.evidence.note import VerifierKey
from keelwatch.evidence.trust import Trust
from keelwatch.evidence.verdict import Verdict
from keelwatch.evidence.verify import read_disclosures, verify_bundle
from keelwatch.evidence.wording import HEADINGS, findings, lapse_sentence, watch_summary

_MOST_SENSORS, _MOST_LAPSES, _MOST_ABSENT = 30, 10, 10


def verify(options: Namespace) -> Exit:
    return tell(checked(options), as_json=options.json)


def checked(options: Namespace) -> list[Verdict]:
    trust = trusted(options) or Trust(_keys(options.key))
    verdicts = verify_bundle(options.bundle, trust, options.disclosures and read_disclosures(options.disclosures))
    if absent := sorted({key.name for key in trust.sites} - {verdict.origin for verdict in verdicts}):
        more = f", and {len(absent) - _MOST_ABSENT} more" * (len(absent) > _MOST_ABSENT)
        say(f"Not in this bundle, and so not checked: {', '.join(absent[:_MOST_ABSENT])}{more}.", aside=options.json)
    return verdicts


def trusted(options: Namespace) -> Trust | None:
    if not options.trust:
        return None
    from keelwatch.evidence.trust_file import read_trust  # noqa: PLC0415 - slow to import

    return read_trust(options.trust)


def tell(verdicts: Iterable[Verdict], *, as_json: bool) -> Exit:
    statuses = set()
    for verdict in verdicts:
        statuses.add(verdict.status)
        if as_json:
            texts = {"origin": printable(verdict.origin), "faults": [printable(fault) for fault in verdict.faults]}
            emit({"status": verdict.status} | vars(verdict) | {"watches": list(map(asdict, verdict.watches))} | texts)
        say(f"{HEADINGS[verdict.status]}: {verdict.origin}", aside=as_json)
        for line in (*findings(verdict), *([] if verdict.faults else _watches(verdict))):
            say(f"  {line}", aside=as_json)
    return Exit.FAILED_VERIFICATION if "failed" in statuses else Exit.PARTIAL if "partial" in statuses else Exit.OK


def _keys(text_or_file: str) -> tuple[VerifierKey, ...]:
    in_file = os.path.isfile(text_or_file)  # noqa: PTH113 - Path raises on a name that is too long
    text = Path(text_or_file).read_text("utf-8-sig", "replace") if in_file else text_or_file
    return tuple(map(VerifierKey.parse, text.split() or [""]))


def _watches(verdict: Verdict) -> Iterable[str]:
    notable = [watch for watch in verdict.watches if not watch.footage or watch.lapses or watch.skipped_frames]
    for watch in notable[:_MOST_SENSORS]:
        yield f"Sensor {watch.sensor}: {watch_summary(watch)}."
        yield from (f"  {lapse_sentence(lapse)}" for lapse in watch.lapses[:_MOST_LAPSES])
    if len(notable) > _MOST_SENSORS or any(len(watch.lapses) > _MOST_LAPSES for watch in notable):
        yield "There are more interruptions; --report and --json list them all."
