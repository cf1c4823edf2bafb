// What the cameras see and what AIS says, in one frame of reference, with what is not known stated.

import { h } from "../dom.js";
import { button, card, chip, empty, row, table } from "../parts.js";
import { capital, degrees, distance } from "../words.js";
import { FLAGS, NM, RANGES_NM, fittingRange, nameOf, plot, radians } from "./plot.js";

/** A camera gives relative bearings and AIS true ones, and only the heading converts between them. */
function selectFrame({ position, contacts = [] }) {
  const heading = position?.heading_deg ?? null;
  if (heading == null && contacts.some(({ relative_deg }) => relative_deg != null))
    return { isRelative: true, heading: 0, label: "Head up, relative bearings", column: "Relative bearing" };
  return { isRelative: false, heading, label: "North up, true bearings", column: "True bearing" };
}

function computeBearingAndRange(from, to) {
  const northM = (to.lat - from.lat) * 60 * NM;
  const eastM = (((to.lon - from.lon + 540) % 360) - 180) * 60 * NM * Math.cos(radians(from.lat));
  return { bearing: (Math.atan2(eastM, northM) * 180) / Math.PI, range: Math.hypot(eastM, northM) };
}

function getContactBearing({ bearing_deg, relative_deg }, frame) {
  if (frame.isRelative) return relative_deg;
  return bearing_deg ?? (relative_deg == null ? null : relative_deg + frame.heading);
}

/** Returns the vessels with their bearings in `frame`. A contact and its matched AIS target are one vessel. */
function listVessels({ position, contacts = [], ais = [] }, frame) {
  const cameraVessels = contacts.map((contact) => ({
    ...contact,
    seen: true,
    bearing: getContactBearing(contact, frame),
    range: contact.range_m,
    course_deg: frame.isRelative ? null : ais.find(({ mmsi }) => mmsi === contact.mmsi)?.course_deg,
  }));
  const aisVessels = ais
    .filter(({ mmsi }) => !contacts.some((contact) => contact.mmsi === mmsi))
    .map((target) => {
      const { bearing, range } = position ? computeBearingAndRange(position, target) : {};
      return { ...target, flags: [], bearing: frame.isRelative ? null : bearing, range };
    });
  return [...cameraVessels, ...aisVessels].sort(
    (a, b) => b.flags.length - a.flags.length || (a.range ?? Infinity) - (b.range ?? Infinity),
  );
}

/** Returns a sentence for each reason why the list of vessels may be incomplete. */
function listBlindSpots({ sensors = {}, ais_complete }, stale) {
  if (stale) return ["The ship's data is not current."];
  const lookouts = Object.entries(sensors).filter(([, { role }]) => role === "lookout");
  const sentences = lookouts
    .filter(([, { state }]) => state !== "watching")
    .map(([name, { state }]) => `The lookout camera ${name} is ${state}.`);
  if (!lookouts.length) sentences.push("There is no lookout camera.");
  if (!ais_complete || sensors.navigation?.state !== "watching") sentences.push("AIS may be missing or incomplete.");
  return sentences;
}

/** Returns a sentence for each list of the situation that the ship cut short. */
function listTruncations({ contacts = [], contact_count, ais = [], ais_count }) {
  return [
    contact_count > contacts.length &&
      `The ship reports ${contacts.length} of her ${contact_count} contacts, flagged ones first.`,
    ais_count > ais.length && `The ship reports the nearest ${ais.length} of ${ais_count} AIS targets.`,
  ].filter(Boolean);
}

function renderVesselRow(vessel) {
  const unknown = h("span.soft", "not known");
  const source = vessel.seen ? `${capital(vessel.grade)} by ${vessel.sensor}` : "AIS only";
  const chips = vessel.flags.length
    ? vessel.flags.map((flag) => chip("warning", FLAGS[flag] ?? flag))
    : vessel.seen && vessel.mmsi && chip("info", "Matches AIS");
  return row(
    {},
    [nameOf(vessel), h("small", source), h("div.chips", chips)],
    vessel.bearing == null ? unknown : degrees(vessel.bearing),
    vessel.range == null ? unknown : distance(vessel.range),
  );
}

/** Returns null for a site that has no means of seeing vessels. `rangeNm` is undefined until the user selects one. */
export function renderContactsCard(situation, { stale, rangeNm, onSelectRange }) {
  const frame = selectFrame(situation);
  const vessels = listVessels(situation, frame);
  const hasSource = Object.values(situation.sensors ?? {}).some(
    ({ kind, role }) => role === "lookout" || kind === "navigation",
  );
  if (!hasSource && !situation.position && !vessels.length) return null;

  const blindSpots = listBlindSpots(situation, stale);
  const notices = [...blindSpots, ...listTruncations(situation)];
  if (frame.isRelative)
    notices.push(
      "The heading is not known, so AIS targets are not plotted, and may be vessels that a camera also sees.",
    );
  const range = rangeNm ?? fittingRange(vessels);
  const rangeButtons = RANGES_NM.map((option) =>
    button(option, () => onSelectRange(option), {
      class: "small",
      "aria-pressed": String(option === range),
      "aria-label": `${option} nautical miles`,
    }),
  );
  const emptyText = blindSpots.length ? "Unknown: there may be vessels near." : "No vessel is in sight or on AIS.";
  return card(
    "Contacts and AIS",
    [rangeButtons, h("span.soft", "NM")],
    notices.length > 0 && h("p.notice", notices.join(" ")),
    h(
      "div.contacts",
      h("figure", plot(vessels, frame, range), h("figcaption.soft", frame.label)),
      vessels.length ? table(["Vessel", frame.column, "Range"], vessels.map(renderVesselRow)) : empty(emptyText),
    ),
  );
}
