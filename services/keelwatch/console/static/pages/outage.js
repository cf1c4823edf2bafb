// A declared link outage, during which a ship's silence raises no alarm.

import { now, send, sitePath } from "../api.js";
import { h } from "../dom.js";
import { ask, button, field, parseUtcField, renderUtcField } from "../parts.js";
import { formatMinute } from "../words.js";

const DEFAULT_DURATION_MS = 6 * 3600e3;

const hasOutage = (ship) => new Date(ship.outage_until) > now();
const isScheduled = (ship) => hasOutage(ship) && new Date(ship.outage_from) > now();

/** Returns the current or scheduled outage of `ship` as a sentence, or null if there is none. */
export function formatOutage(ship) {
  if (!hasOutage(ship)) return null;
  const start = isScheduled(ship) ? ` from ${formatMinute(ship.outage_from)}` : "";
  const author = ship.outage_by ? `, declared by ${ship.outage_by}` : "";
  const reason = ship.outage_reason ? `: ${ship.outage_reason}` : "";
  return `Link outage${start} until ${formatMinute(ship.outage_until)} UTC${author}${reason}`;
}

export function renderOutageButtons(ship) {
  const putOutage = (body) => send("PUT", sitePath(ship.id, "/outage"), body);
  const openDialog = (title, submitLabel) => {
    const endTime = hasOutage(ship) ? ship.outage_until : now() + DEFAULT_DURATION_MS;
    const fields = [
      h("p.soft", "During the outage her silence raises no alarm. Leave From empty to start now."),
      renderUtcField("From", "from", { value: isScheduled(ship) && formatMinute(ship.outage_from) }),
      renderUtcField("Until", "until", { value: formatMinute(endTime), required: true }),
      field("Why", "reason", { required: true, value: hasOutage(ship) && ship.outage_reason }),
    ];
    ask(title, fields, submitLabel, ({ from, until, reason }) =>
      putOutage({ from: parseUtcField(from), until: parseUtcField(until), reason }),
    );
  };
  if (!hasOutage(ship)) return button("Declare an outage", () => openDialog("Declare a link outage", "Declare"));
  return [
    button("Change the outage", () => openDialog("Change or extend the outage", "Save")),
    button(isScheduled(ship) ? "Cancel the outage" : "End the outage", () => putOutage({ until: null })),
  ];
}
