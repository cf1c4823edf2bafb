"""A verdict in sentences, for someone who is no programmer."""

from collections.abc import Iterator

from keelwatch.core.clock import utc_text
from keelwatch.evidence.coverage import Lapse, Watch
from keelwatch.evidence.verdict import Verdict

HEADINGS = {"verified": "VERIFIED", "partial": "GENUINE BUT PARTIAL", "failed": "FAILED"}


def findings(verdict: Verdict) -> Iterator[str]:
    if verdict.faults:
        for fault in verdict.faults:
            yield (
                f"{fault[0].upper()}{fault[1:]}." if fault.startswith(("the ", "a ", "it", "record ")) else f"{fault}."
            )
        return
    yield (
        f"{counted(verdict.records, 'record')} ({counted(verdict.incidents.total(), 'incident')}), "
        f"{counted(verdict.pictures, 'picture')} and {counted(verdict.positions, 'position')} are as they were signed."
    )
    if verdict.first_observed_us is not None and verdict.last_observed_us is not None:
        first, last = moment(verdict.first_observed_us), moment(verdict.last_observed_us)
        yield f"They run from {first} to {last}, by the site's own clock."
    yield from _omissions(verdict)
    if verdict.key_changes:
        yield f"The signing key was changed {counted(verdict.key_changes, 'time')}, each time by a signed handover."
    if verdict.succeeds:
        yield f"This log took over from {verdict.succeeds}, which holds what came before. Ask for that log too."
    if verdict.shore_rewound:
        times = counted(verdict.shore_rewound, "time")
        yield f"Shore lost records {times}, as in a restore. The site noticed, and sent them again."
    yield from _protection(verdict)


def _omissions(verdict: Verdict) -> Iterator[str]:
    if verdict.records < verdict.signed_records:
        yield (
            f"The log holds {verdict.signed_records:,} records. This bundle shows nothing about the others: "
            "not that these are all that bear on the matter, nor when the sensors were watching."
        )
    for loss in verdict.declared_losses:
        yield (
            f"The site had signed {counted(loss.signed_records, 'record')} when it found only "
            f"{loss.remaining_records:,} in its store. It recorded that loss, and went on from there."
        )
    if holed := verdict.incomplete_incidents:
        yield f"Part of the story is left out of {counted(len(holed), 'incident')}, such as {holed[0]}."
    if verdict.known_records:
        yield f"At least {verdict.known_records:,} records were signed; the later ones are said to be on their way."
    if verdict.withheld:
        yield "Targets' positions or pictures are withheld; they can be proved later against these records."
    if verdict.awaited_pictures:
        yield f"Not here, and said to be on their way to shore: {counted(verdict.awaited_pictures, 'picture')}."
    if verdict.removed_pictures:
        yield f"Removed by retention, as signed records say: {counted(verdict.removed_pictures, 'picture')}."


def _protection(verdict: Verdict) -> Iterator[str]:
    if verdict.witnessed and verdict.witnessed_at_us is not None:
        yield (
            f"{verdict.witness} countersigned the first {counted(verdict.witnessed, 'record')} on "
            f"{moment(verdict.witnessed_at_us)}: the site alone cannot have changed them since."
        )
    if kept := verdict.unchanged_since_kept:
        yield f"The first {counted(kept, 'record')} are unchanged since a checkpoint that you kept."
    if verdict.stamped_at_us is not None:
        yield f"A time stamp shows that the first {verdict.stamped:,} existed by {moment(verdict.stamped_at_us)}."
    if kept < verdict.witnessed:
        which = _span(kept, verdict.witnessed)
        yield f"No kept checkpoint covers {which}: site and shore together could have changed that part."
    if (covered := max(kept, verdict.witnessed)) < verdict.signed_records:
        which = _span(covered, verdict.signed_records) if covered else "this log"
        yield f"No witness or kept checkpoint covers {which}: the key's holder could have rewritten or shortened it."


def watch_summary(watch: Watch) -> str:
    if watch.first_us is None or watch.last_us is None:
        summary = "never gave a heartbeat"
    elif watch.footage:
        summary = f"a recording, scanned on {moment(watch.first_us)}"
    else:
        lapses = counted(len(watch.lapses), "interruption") if watch.lapses else "no interruption"
        summary = f"watched from {moment(watch.first_us)} to {moment(watch.last_us)}, with {lapses}"
    return summary + (f"; {counted(watch.skipped_frames, 'frame')} went unexamined" if watch.skipped_frames else "")


def lapse_sentence(lapse: Lapse) -> str:
    if lapse.until_us is None:
        return f"Not watching from {moment(lapse.from_us)} on ({lapse.reason})."
    minutes, seconds = divmod(round((lapse.until_us - lapse.from_us) / 1e6), 60)
    length = f"{minutes // 60} h {minutes % 60} min" if minutes >= 60 else f"{minutes} min {seconds} s"
    return f"Not watching from {moment(lapse.from_us)} to {moment(lapse.until_us)}, {length} ({lapse.reason})."


def moment(microseconds: int) -> str:
    return utc_text(microseconds)[:19].replace("T", " ") + " UTC"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _span(covered: int, size: int) -> str:
    return f"records {covered + 1:,} to {size:,}" if size > covered + 1 else f"record {size:,}"
