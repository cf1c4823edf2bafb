"""A hold's verdict as plain JSON values, the same in output and in records."""

from collections.abc import Iterable, Mapping
from typing import Any

from keelwatch.core.hold_layout import Layout, layout_from
from keelwatch.core.hold_pb2 import Container, Hold, Verdict
from keelwatch.core.plain import number


def verdict_of(hold: Hold) -> dict[str, Any]:
    """With `bay`, which is all that the diagram needs."""
    verdict, layout = hold.verdict, layout_from(hold.layout_json)
    fields = {
        "fire": verdict.fire,
        **_serialize_fire(verdict),
        "rise_k": number(verdict.rise_k, 1),
        "method": hold.method,
        "faults": dict(sorted(verdict.faults.items())),
        "bay": bay_of(layout, verdict.blind, verdict.celsius),
    }
    if verdict.other_fires:
        fields["other_fires"] = [_serialize_fire(other) for other in verdict.other_fires]
    return fields


def _serialize_fire(verdict: Verdict) -> dict[str, Any]:
    likeliest = verdict.candidates[0] if verdict.fire else None
    return {
        "confirmed": verdict.confirmed,
        "slot": likeliest.slot if likeliest else None,
        "temperature_c": number(verdict.temperature_c, 1) if likeliest else None,
        "temperature_interval_c": [round(verdict.low_c), round(verdict.high_c)] if likeliest else None,
        "candidates": [
            {"slot": candidate.slot, "probability": number(candidate.probability, 3)}
            | ({"containers": list(map(_container, candidate.containers))} if candidate.containers else {})
            for candidate in verdict.candidates
        ],
        "containers": list(map(_container, likeliest.containers)) if likeliest else [],
        "dangerous_neighbours": list(map(_container, verdict.dangerous_neighbours)),
    }


def bay_of(layout: Layout, blind: Iterable[str], celsius: Mapping[str, float]) -> dict[str, Any]:
    return {
        "number": layout.bay,
        "rows": list(layout.rows),
        "tiers": list(layout.tiers),
        "empty": list(layout.empty),
        "blind": list(blind),
        "celsius": {slot: number(value, 1) for slot, value in sorted(celsius.items())},
    }


def summary_of(verdict: dict[str, Any]) -> str:
    """What `verdict_of` gave, for someone who must act on it."""
    if not verdict["fire"] and not verdict["bay"]["celsius"]:
        return "Nothing is known: no imager gives a reading that can be trusted"
    if not verdict["fire"]:
        return f"No fire; the greatest local rise is {verdict['rise_k']} K"
    return ". ".join(_summarize_fire(fire) for fire in (verdict, *verdict.get("other_fires", ())))


def _summarize_fire(verdict: dict[str, Any]) -> str:
    low, high = verdict["temperature_interval_c"]
    parts = [
        f"Fire in slot {verdict['slot']} ({verdict['candidates'][0]['probability']:.0%}), "
        f"about {verdict['temperature_c']:.0f} C ({low} to {high})",
        *map(container_text, verdict["containers"]),
    ]
    if neighbours := verdict["dangerous_neighbours"]:
        parts.append("dangerous neighbours: " + ", ".join(f"{container_text(n)} in {n['slot']}" for n in neighbours))
    return "; ".join(parts)


def container_text(container: dict[str, Any]) -> str:
    goods = [
        f"class {goods['class'] or 'unstated'}" + (f" UN {goods['un_number']}" if goods["un_number"] else "")
        for goods in container["dangerous_goods"]
    ]
    return (container["number"] or "an unnumbered container") + (f" ({', '.join(goods)})" if goods else "")


def _container(container: Container) -> dict[str, Any]:
    goods = [{"class": goods.imdg_class, "un_number": goods.un_number} for goods in container.goods]
    return {"number": container.number, "slot": container.slot, "dangerous_goods": goods}
