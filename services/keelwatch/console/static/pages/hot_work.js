// Hot work: periods in which fire and smoke in a zone, camera or space are recorded but raise no alarm.

import { app, mayAct, now, send } from "../api.js";
import { getGuardProps } from "../click_guard.js";
import { h, render } from "../dom.js";
import {
  ask,
  button,
  card,
  chip,
  choice,
  field,
  parseUtcField,
  readScopePicker,
  renderScopePicker,
  renderUtcField,
} from "../parts.js";
import { ageS, formatMinute, span } from "../words.js";

const DURATIONS_S = [
  [900, "15 minutes"],
  [1800, "30 minutes"],
  [3600, "1 hour"],
  [7200, "2 hours"],
  [14_400, "4 hours"],
  [28_800, "8 hours"],
  [43_200, "12 hours"],
];
const DEFAULT_DURATION_S = 3600;

/** Converts the suppressions of a ship's situation, which has an entry for each camera and zone, to the API's shape. */
export function groupSuppressions(entries = []) {
  const groups = Map.groupBy(entries, (entry) => entry.id ?? entry);
  return [...groups.values()].map((targets) => ({ active: true, ...targets[0], targets }));
}

function formatTargets({ space, targets }) {
  const formatCamera = ([camera, cameraTargets]) => {
    const zones = cameraTargets.map(({ zone }) => zone);
    return `${camera} (${zones.every(Boolean) ? zones.join(", ") : "whole camera"})`;
  };
  const targetsByCamera = Map.groupBy(targets, ({ camera }) => camera);
  if (space) return `All of ${space} (${[...targetsByCamera.keys()].join(", ")})`;
  return [...targetsByCamera].map(formatCamera).join(", ");
}

function renderSuppression(suppression) {
  const { id, active, starts_at, until, by, reason } = suppression;
  const endSuppression = () => send("DELETE", `suppressions/${encodeURIComponent(id)}`);
  const period = active
    ? `Until ${formatMinute(until)} UTC, ${span(-ageS(until))} from now`
    : `From ${formatMinute(starts_at)} until ${formatMinute(until)} UTC`;
  return h(
    "li",
    { key: id, "data-scope": true },
    h(
      "div",
      h(
        "div.tools",
        active ? chip("solid warning", "Alarms off") : chip("info", "Scheduled"),
        h("b", formatTargets(suppression)),
      ),
      h("div", period),
      by && h("small", `${by}: ${reason}`),
    ),
    app.me.aboard &&
      mayAct() &&
      button(active ? "End now" : "Cancel", endSuppression, { class: "small", ...getGuardProps([suppression]) }),
  );
}

export function renderSuppressionCard(suppressions) {
  if (!suppressions.length) return null;
  return card(
    "Hot work",
    h("span.soft", "Fire and smoke here are recorded, but raise no alarm"),
    h("ul.list.suppressions", suppressions.map(renderSuppression)),
  );
}

/** Returns each space and each camera as a choice, with the part of the request that selects it. */
function listTargets(cameras) {
  const camerasBySpace = Map.groupBy(
    cameras.filter(({ space }) => space),
    ({ space }) => space,
  );
  const describeSpace = ([space, members]) => ({
    label: `Space ${space}: ${members.map(({ name }) => name).join(", ")}`,
    fields: { space },
    zones: [],
  });
  const describeCamera = ({ name, zones }) => ({ label: `Camera ${name}`, fields: { camera: name }, zones });
  return [...cameras.map(describeCamera), ...[...camerasBySpace].map(describeSpace)];
}

/** Nothing is preselected, so that no alarm is switched off by default. */
export function openSuppressionDialog(cameras) {
  const targets = listTargets(cameras);
  let zoneContainer;
  const showZones = ({ target: { value } }) => {
    const zones = targets[value]?.zones ?? [];
    const options = zones.map((zone) => [zone, zone]);
    const picker = renderScopePicker({
      legend: "Zones",
      name: "zone",
      allLabel: "The whole camera",
      options,
      selected: [],
    });
    render(zoneContainer, zones.length > 0 && picker);
  };
  const targetOptions = [
    ["", "Choose a camera or space"],
    ...targets.map(({ label }, index) => [String(index), label]),
  ];
  const fields = [
    h(
      "p.notice",
      `Fire and smoke there will raise no alarm. This is signed into the log as ordered by ${app.me.name}.`,
    ),
    choice("Where", "target", targetOptions, "", { required: true, onchange: showZones }),
    h("div.zones", { mount: (element) => (zoneContainer = element) }),
    renderUtcField("From", "starts_at"),
    h("small", `Leave it empty to start now. It is now ${formatMinute(now())} UTC.`),
    choice("For", "for_s", DURATIONS_S, DEFAULT_DURATION_S),
    field("Why, or the permit's number", "reason", { required: true, maxlength: 500, autocomplete: "off" }),
  ];
  ask("Suppress alarms for hot work", fields, "Suppress", (values, formElement) => {
    const target = targets[values.target];
    const zones = target.zones.length ? readScopePicker(formElement, "zone") : null;
    return send("POST", "suppressions", {
      ...target.fields,
      zones: zones ?? [],
      starts_at: parseUtcField(values.starts_at),
      for_s: Number(values.for_s),
      reason: values.reason,
    });
  });
}
