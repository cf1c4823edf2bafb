// Which ship needs attention.

import { app, get, pageUrl } from "../api.js";
import { h } from "../dom.js";
import { Chart } from "../map.js";
import { button, empty, row, table } from "../parts.js";
import { alarmQueue } from "../queue.js";
import { getShipStatus, hasCriticalAlarm, renderStatusChip } from "../standing.js";
import { ago, counted, motion, place } from "../words.js";
import { formatOutage } from "./outage.js";

const FIRST_ROWS = 20;
const MAX_LAMPS = 16;
const byName = new Intl.Collator(undefined, { numeric: true }).compare;

export default function fleet() {
  const chart = new Chart(30_000);
  let ships;
  let sought = "";
  let rows = FIRST_ROWS;

  function view() {
    const all = ships
      .map((ship) => ({ ship, status: getShipStatus(ship) }))
      .sort((a, b) => a.status.rank - b.status.rank || byName(a.ship.name, b.ship.name));
    const shown = all.filter(({ ship }) => `${ship.name} ${ship.id} ${ship.fleet}`.toLowerCase().includes(sought));
    const count = (tone, label, test = (one) => one.status.level === tone) => {
      const number = all.filter(test).length;
      return h("span.count", { class: number > 0 && tone }, h("b", number), label);
    };
    const rest = row(
      {},
      button(`Show all ${shown.length}`, () => (rows = Infinity), { class: "small" }),
    );
    const oninput = ({ target }) => ((sought = target.value.trim().toLowerCase()), app.draw());
    const emptyFleets = app.me.fleets?.filter((name) => !ships.some((ship) => ship.fleet === name)) ?? [];
    return [
      app.queue && alarmQueue(app.queue),
      h("section.card.map", chart.show(shown.filter(({ ship }) => ship.told?.position).map(mark))),
      h(
        "section.card.ships",
        h(
          "header",
          h("h2", counted(all.length, "ship")),
          h(
            "div.counts",
            count("critical", "critical"),
            count("warning", "warning"),
            count("unknown", "not known", ({ status }) => status.stale || status.level === "unknown"),
            count("good", "quiet"),
          ),
          h("input", {
            type: "search",
            placeholder: "Find a ship or fleet",
            "aria-label": "Find a ship or fleet",
            "data-key": "/",
            oninput,
          }),
        ),
        emptyFleets.map((name) =>
          h("p.notice", `No ship is in your fleet “${name}”. If you expect one, ask an administrator.`),
        ),
        all.length
          ? table(
              ["Ship", "State", "Sensors", "Last heard", "Position"],
              [shown.slice(0, rows).map(line), shown.length > rows && rest],
            )
          : !app.me.fleets && empty("No ship reports here yet. An administrator invites one under Admin."),
      ),
    ];
  }

  return { title: "Fleet", layout: "fleet", load: async () => (ships = await get("fleet")), view };
}

function mark({ ship, status }) {
  const { lat, lon, heading_deg, course_deg } = ship.told.position;
  return {
    id: ship.id,
    lat,
    lon,
    course: heading_deg ?? course_deg,
    tone: status.level,
    stale: status.stale,
    urgent: hasCriticalAlarm(status),
    label: status.stale ? `${ship.name} · ${ago(status.as_of)}` : ship.name,
    href: pageUrl("ship", { id: ship.id }),
  };
}

function renderSensorSummary(sensors, { stale, sensors_not_watching: faultyNames }) {
  const names = [...new Set([...faultyNames, ...Object.keys(sensors)])];
  const formatSensor = (name) => `${name} ${sensors[name]?.state ?? "not watching"}`;
  const renderLamp = (name) => {
    const level = faultyNames.includes(name) ? "warning" : "good";
    return h("i", { title: formatSensor(name), class: stale ? "unknown" : level });
  };
  let summary = `all ${names.length} watching`;
  if (stale) summary = "not known";
  else if (faultyNames.length > 1) summary = `${formatSensor(faultyNames[0])} +${faultyNames.length - 1}`;
  else if (faultyNames.length) summary = formatSensor(faultyNames[0]);
  return names.length > 0 && [h("span.lamps", names.slice(0, MAX_LAMPS).map(renderLamp)), h("small", summary)];
}

function line({ ship, status }) {
  const position = ship.told?.position;
  const outage = formatOutage(ship);
  return row(
    { key: ship.id, class: status.stale && "stale" },
    [h("a", { href: pageUrl("ship", { id: ship.id }) }, ship.name), h("small", ship.fleet)],
    [renderStatusChip(status), outage && h("small.outage", outage)],
    renderSensorSummary(ship.told?.sensors ?? {}, status),
    h("span", { class: status.stale && "late" }, ago(ship.seen_at)),
    position ? [place(position), h("small", motion(position))] : h("span.soft", "not known"),
  );
}
