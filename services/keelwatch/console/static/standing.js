// A ship's status. The server judges it; the page knows only whether its own copy is current.

import { app } from "./api.js";
import { h } from "./dom.js";
import { chip, icon } from "./parts.js";
import { ago } from "./words.js";

/** Returns the server's `status` of `ship`. While the page is out of date, no ship is quiet and every ship is stale. */
export function getShipStatus({ status }) {
  if (!app.isOutdated) return status;
  const unknown = status.quiet && { level: "unknown", text: "Not known", quiet: false };
  return { ...status, ...unknown, stale: true };
}

export const hasCriticalAlarm = (status) => status.condition === "critical_alarm";

export function renderStatusChip(status) {
  const { level, text } = status;
  return chip(hasCriticalAlarm(status) ? `${level} solid` : level, level !== "unknown" && icon(level), text);
}

/** Returns the chip for what the site last reported of `incident`: active or cleared, and its age if it is stale. */
export function renderActivityChip({ active, severity, stale, site_seen_at }) {
  if (!active) return chip("", "Cleared");
  if (!stale && !app.isOutdated) return chip(severity, "Active");
  return h("span.chip.stale", `Stale: last heard ${ago(site_seen_at)}`);
}
