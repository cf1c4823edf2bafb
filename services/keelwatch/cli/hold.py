"""keelwatch hold locate, and keelwatch hold plan"""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from keelwatch.cli.output import Exit, complain, counted, emit, say
from keelwatch.core.errors import InputError
from keelwatch.core.files import printable
from keelwatch.core.hold_layout import Layout
from keelwatch.core.hold_pb2 import Look
from keelwatch.core.hold_plain import bay_of, summary_of, verdict_of
from keelwatch.core.hold_settings import HoldRules
from keelwatch.core.settings_file import read_settings
from keelwatch.ingest.folders import expand
from keelwatch.ingest.hold_files import READINGS_SUFFIXES, hold_message, read_bay, read_readings
from keelwatch.report.bay import write_bays
from keelwatch.thermal.judge import judge_alone
from keelwatch.thermal.plan import review


def locate(options: Namespace) -> Exit:
    layout, cargo = read_bay(options.layout, options.stowage)
    paths = expand(options.readings, READINGS_SUFFIXES)
    _spare_inputs(options.report, options.layout, options.stowage, *paths)
    if options.stowage and not cargo:
        complain(f"{options.stowage}: it has no container in bay {layout.bay:02d}")
    rules = HoldRules(method=options.method, **({"rise_k": options.rise} if options.rise else {}))
    bad: list[Path] = []
    histories = _histories(paths, layout, bad)
    if options.together:
        looks = [look for _, own in histories for look in own]
        histories = iter([(", ".join(map(printable, options.readings)), looks)] if looks else [])
    answers = []
    for source, looks in histories:
        hold = hold_message(layout, rules, looks, cargo)
        hold.verdict.CopyFrom(judge_alone(hold))
        answer = {"source": source} | verdict_of(hold)
        if options.json:
            emit(answer)
        else:
            _say_answer(answer)
        if options.report:
            answers.append(answer | {"summary": summary_of(answer)})
    if answers:
        write_bays(options.report, answers)
    return Exit.BAD_INPUT if bad else Exit.OK


def plan(options: Namespace) -> Exit:
    layout = read_settings(options.layout, Layout)
    _spare_inputs(options.report, options.layout)
    found = review(layout, options.hottest_only, options.width)
    answer = {"source": printable(options.layout), **asdict(found), "bay": bay_of(layout, layout.blind(), {})}
    summary = (
        f"Of {counted(len(layout.stowed), 'container')}, {len(layout.blind())} seen by no imager; a fire would go "
        f"unnoticed in {len(found.unnoticed)}, and could be taken for a neighbour's in {len(found.confused)}"
    )
    if options.json:
        emit(answer)
    else:
        say(f"{options.layout}: {summary}")
        if found.unnoticed:
            say(f"  unnoticed: {', '.join(found.unnoticed)}")
        for slot, rivals in found.confused.items():
            say(f"  {slot} could be taken for {', '.join(rivals)}")
        for addition in found.additions:
            say(f"  one more imager on {', '.join(addition.sees)} would mend {', '.join(addition.mends)}")
    if options.report:
        write_bays(options.report, [answer | {"summary": summary}])
    return Exit.OK


def _histories(paths: list[Path], layout: Layout, bad: list[Path]) -> Iterator[tuple[str, list[Look]]]:
    for path in paths:
        try:
            looks = read_readings(path, layout)
        except InputError as error:
            complain(f"{path}: {error}")
            bad.append(path)
        else:
            yield printable(path), looks


def _spare_inputs(report: Path | None, *inputs: Path | None) -> None:
    if report and report.resolve() in {path.resolve() for path in inputs if path}:
        raise InputError(f"{report} is an input; choose another --report")


def _say_answer(answer: dict[str, Any]) -> None:
    say(f"{answer['source']}: {summary_of(answer)}")
    if others := answer["candidates"][1:]:
        say("  or " + ", ".join(f"{other['slot']} ({other['probability']:.0%})" for other in others))
    for imager, reason in answer["faults"].items():
        say(f"  fault: imager {imager}: {reason}")
