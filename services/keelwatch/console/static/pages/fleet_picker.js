// Fleets are picked from a list. A typed name that matches no ship would grant an empty fleet, and hide every alarm.

import { app } from "../api.js";
import { h } from "../dom.js";
import { chip, field, renderScopePicker } from "../parts.js";
import { counted } from "../words.js";

const DEFAULT_FLEET = "default";

/** Returns a map from name to ship count, of every fleet that has a ship or is granted to one of `principals`. */
export function listFleets(sites, principals) {
  const names = [...sites.map(({ fleet }) => fleet), ...principals.flatMap(({ fleets }) => fleets ?? [])];
  const sitesByFleet = Map.groupBy(sites, ({ fleet }) => fleet);
  return new Map(names.sort().map((name) => [name, sitesByFleet.get(name)?.length ?? 0]));
}

/** `grantedFleets` is a list of names, or null for every fleet. */
export const renderFleetPicker = (fleets, grantedFleets) =>
  renderScopePicker({
    legend: "Fleets",
    name: "fleet",
    allLabel: !app.me.fleets && "Every fleet",
    options: [...fleets].map(([name, shipCount]) => [name, [name, " ", h("small", counted(shipCount, "ship"))]]),
    selected: grantedFleets,
  });

/** A ship's fleet is the only field in which a new fleet can be named. */
export const renderFleetField = (fleets, selectedFleet) => [
  field("Fleet", "fleet", {
    required: true,
    value: selectedFleet ?? app.me.fleets?.[0] ?? DEFAULT_FLEET,
    list: "fleet-names",
    autocomplete: "off",
  }),
  h(
    "datalist",
    { id: "fleet-names" },
    [...fleets.keys()].map((name) => h("option", { value: name })),
  ),
];

export function renderFleetScope(fleets, grantedFleets) {
  const renderFleet = (name) => (fleets.get(name) ? chip("", name) : chip("warning", `${name}: no ships`));
  return grantedFleets ? h("div.chips", grantedFleets.map(renderFleet)) : "Every fleet";
}
