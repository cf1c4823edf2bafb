// Times, places and states in words. Every time is UTC.

import { now } from "./api.js";

export const KINDS = {
  fire: "Fire",
  smoke: "Smoke",
  vessel_fire: "Vessel on fire",
  hold_fire: "Fire in the hold",
  contact: "Contact",
  sensor_fault: "Fault",
  site_silent: "Silent",
  log_conflict: "Log conflict",
  log_succeeded: "New log",
  alert_undelivered: "Alerts not delivered",
};
export const STATES = { new: "Unanswered", acknowledged: "Acknowledged", shelved: "Shelved", closed: "Closed" };
export const SEVERITIES = { critical: "Critical", warning: "Warning", info: "Info" };

const iso = (time) => (Number.isNaN(+new Date(time)) ? "" : new Date(time).toISOString());
export const clock = (time) => iso(time).slice(11, 19);
export const moment = (time) => `${iso(time).slice(0, 10)} ${clock(time)}`;
export const formatMinute = (time) => moment(time).slice(0, 16);
export const ageS = (time) => (time ? (now() - new Date(time)) / 1000 : Infinity);
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const capital = (text) =>
  String(text ?? "")
    .replaceAll("_", " ")
    .replace(/^./, (first) => first.toUpperCase());
export const percent = (share) => `${Math.round(share * 100)}%`;
export const degrees = (angle) => `${String(((Math.round(angle) % 360) + 360) % 360).padStart(3, "0")}°`;
export const distance = (m) => (m < 1852 ? `${Math.round(m / 10) * 10}\u00a0m` : `${(m / 1852).toFixed(1)}\u00a0NM`);

export function span(seconds) {
  if (seconds < 90) return `${Math.max(0, Math.floor(seconds))} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} days`;
}

export const ago = (time) => (time ? `${span(ageS(time))} ago` : "never");

export function place({ lat, lon }) {
  const part = (value, sides, width) => {
    const tenths = Math.round(Math.abs(value) * 600);
    const whole = String(Math.floor(tenths / 600)).padStart(width, "0");
    return `${whole}°${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}′${sides[+(value < 0)]}`;
  };
  return `${part(lat, "NS", 2)} ${part(lon, "EW", 3)}`;
}

export const motion = ({ course_deg, speed_kn }) =>
  [course_deg != null && degrees(course_deg), speed_kn != null && `${speed_kn} kn`].filter(Boolean).join(" · ");

/** A record names `cameras` and `zones`, or as release 0.1.0 wrote it, one `camera` and one `zone`. */
function formatSuppressionTarget({ space, camera, zone, cameras = [camera], zones = [zone] }) {
  const zoneList = [zones].flat().join(", ");
  return [space ?? [cameras].flat().join(", "), zoneList && `(${zoneList})`].filter(Boolean).join(" ");
}

export function deed(body) {
  const deeds = {
    acknowledge: "acknowledged it",
    assign: body.assignee ? `assigned it to ${body.assignee}` : "took the assignment away",
    comment: "commented",
    shelve: `shelved it until ${moment(body.until)}`,
    close: `closed it as ${body.verdict === "false" ? "a false alarm" : "real"}`,
    reopen: "reopened it",
    escalate: "escalated it, as nobody had answered",
    hold: "put its evidence on hold",
    release: "released its evidence",
    request_clip: "asked for the clip",
    sign_in: "signed in",
    suppress: `suppressed alarms in ${formatSuppressionTarget(body)} until ${moment(body.until)}`,
    resume: "ended a suppression",
  };
  const other = [capital(body.action).toLowerCase(), body.name ?? body.site ?? body.zone].filter(Boolean).join(" ");
  return deeds[body.action] ? `${body.by || "The site"} ${deeds[body.action]}` : `${body.by || "The site"}: ${other}`;
}
