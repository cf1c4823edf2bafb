// When each of a ship's sensors was watching.

import { h } from "../dom.js";
import { button, card, empty } from "../parts.js";
import { counted, moment, span } from "../words.js";

const PERIODS = [
  [1, "1 hour"],
  [24, "1 day"],
  [168, "7 days"],
];

/** `watches` covers the `hours` before `endMs`. A sensor of `sensorNames` that is not in it has had no heartbeat. */
export function renderCoverageCard({ watches, endMs, hours }, sensorNames, onSelectPeriod) {
  const lengthMs = hours * 3600e3;
  const startMs = endMs - lengthMs;
  const formatTime = (timeMs) => moment(timeMs).slice(hours > 1 ? 5 : 11, 16);

  function renderInterval(className, fromMs, untilMs) {
    const [left, right] = [fromMs, untilMs].map((timeMs) => Math.max(0, Math.min(1, (timeMs - startMs) / lengthMs)));
    // A lapse that has only just begun must not be clipped by the end of the track.
    const style = { left: `min(${left * 100}%, 100% - var(--min-width))`, width: `${(right - left) * 100}%` };
    return right > 0 && h("i", { class: className, style });
  }

  const renderLapse = ({ fromMs, untilMs, isOpen, reason }) =>
    h("li", `${moment(fromMs)} UTC, for ${span((untilMs - fromMs) / 1000)}${isOpen ? " so far" : ""}: ${reason}`);

  function renderSensor(name) {
    const watch = watches.find(({ sensor }) => sensor === name);
    const firstMs = watch?.first_us ? watch.first_us / 1000 : null;
    const lapses = (watch?.lapses ?? []).map(({ from_us, until_us, reason }) => ({
      fromMs: from_us / 1000,
      untilMs: until_us ? until_us / 1000 : endMs,
      isOpen: !until_us,
      reason,
    }));
    const missedMs = lapses.reduce(
      (sum, lapse) => sum + Math.max(0, lapse.untilMs - Math.max(lapse.fromMs, startMs)),
      0,
    );
    let summary = "throughout";
    if (!firstMs) summary = "no heartbeat";
    else if (missedMs > 0) summary = `${span(missedMs / 1000)} not watched`;
    else if (firstMs > startMs) summary = `since ${formatTime(firstMs)}`;
    return h(
      "li",
      { key: name },
      h("span", name),
      h(
        "div.track",
        firstMs && renderInterval("good", firstMs, endMs),
        lapses.map(({ fromMs, untilMs }) => renderInterval("lapse", fromMs, untilMs)),
      ),
      h("small", { class: (missedMs > 0 || !firstMs) && "late" }, summary),
      lapses.length > 0 &&
        h("details", h("summary", counted(lapses.length, "lapse")), h("ul", lapses.toReversed().map(renderLapse))),
    );
  }

  const names = new Set([...sensorNames, ...watches.filter(({ footage }) => !footage).map(({ sensor }) => sensor)]);
  const periodButtons = PERIODS.map(([period, label]) =>
    button(label, () => onSelectPeriod(period), { class: "small", "aria-pressed": String(period === hours) }),
  );
  const ticks = [startMs, startMs + lengthMs / 2, endMs].map((timeMs) => h("small", formatTime(timeMs)));
  const axis = h("li.axis", h("span"), h("div", ticks), h("small", "UTC"));
  return card(
    "When each sensor was watching",
    periodButtons,
    names.size ? h("ul.watches", [...names].map(renderSensor), axis) : empty("No sensor has given a heartbeat."),
  );
}
