// The plot of vessels around own ship: north up for true bearings, head up for relative ones.

import { h } from "../dom.js";
import { degrees } from "../words.js";

export const RANGES_NM = [0.75, 1.5, 3, 6, 12, 24];
export const NM = 1852;
export const FLAGS = { no_ais: "No AIS", guard_zone: "In guard zone", closing: "Closing" };
const RIM = 170;
export const radians = (angle) => (angle * Math.PI) / 180;

export function fittingRange(all) {
  const farthest = Math.max(
    0,
    ...(all.some((one) => one.seen) ? all.filter((one) => one.seen) : all.slice(0, 5)).map((one) => one.range ?? 0),
  );
  return RANGES_NM.find((range) => range >= 1.5 && range * NM > farthest * 1.2) ?? RANGES_NM.at(-1);
}

export const nameOf = (one) =>
  one.name || (one.mmsi ? `MMSI ${one.mmsi}` : one.grade === "detection" ? "Unclassified" : "Unknown vessel");

/** `heading` is the direction of own ship's bow on the plot, or null if it is unknown. */
export function plot(all, { heading, label }, rangeNm) {
  const at = (bearing, radius) => [radius * Math.sin(radians(bearing)), -radius * Math.cos(radians(bearing))];
  const ring = (share) => [
    h("circle.ring", { r: RIM * share }),
    h("text.scale", { x: 3, y: RIM * share - 4 }, `${+(rangeNm * share).toFixed(2)} NM`),
  ];
  const tickAt = (bearing) => {
    const [x, y] = at(bearing, RIM + 15);
    return [
      h("path.ring", { d: `M0 ${-RIM}v${bearing % 30 ? 4 : 9}`, transform: `rotate(${bearing})` }),
      bearing % 30 === 0 && h("text.rim", { x, y }, degrees(bearing).slice(0, 3)),
    ];
  };
  const target = (one) => {
    if (one.bearing == null || one.range > rangeNm * NM) return null;
    if (one.range == null) return h("path.bearing", { d: `M0 -20V${-RIM}`, transform: `rotate(${one.bearing})` });
    const [x, y] = at(one.bearing, (one.range / (rangeNm * NM)) * RIM);
    return h(
      "g.target",
      { transform: `translate(${x} ${y})`, class: one.flags.length > 0 && "flagged" },
      one.mmsi && one.course_deg == null && h("path", { d: "M0-6L6 0 0 6-6 0z" }),
      one.course_deg != null && h("path", { d: "M0-8L5 6H-5zM0-8v-12", transform: `rotate(${one.course_deg})` }),
      one.seen && h("circle", { r: one.mmsi ? 10 : 6 }),
      h(
        "text",
        { x: x < 0 ? -13 : 13, y: 4, "text-anchor": x < 0 ? "end" : "start" },
        FLAGS[one.flags[0]] ?? nameOf(one),
      ),
    );
  };
  return h(
    "svg.plot",
    {
      viewBox: "-200 -200 400 400",
      role: "img",
      "aria-label": label,
    },
    h("circle.water", { r: RIM }),
    [1 / 3, 2 / 3, 1].map(ring),
    Array.from({ length: 36 }, (_, n) => tickAt(n * 10)),
    heading == null
      ? h("circle.own", { r: 4 })
      : h(
          "g.own",
          { transform: `rotate(${heading})` },
          h("path.line", { d: `M0 0V${-RIM}` }),
          h("path", { d: "M0-10L4-3V9H-4V-3z" }),
        ),
    all.map(target),
  );
}
