// One ship: her cameras, contacts and holds, and when each sensor was watching.

import { apiUrl, app, get, mayAct, now, pageUrl, sitePath } from "../api.js";
import { h } from "../dom.js";
import { button, card, chip, facts } from "../parts.js";
import { alarmQueue } from "../queue.js";
import { getShipStatus, renderStatusChip } from "../standing.js";
import { ageS, ago, capital, counted, motion, place, span } from "../words.js";
import { renderContactsCard } from "./contacts.js";
import { renderCoverageCard } from "./coverage.js";
import { groupSuppressions, openSuppressionDialog, renderSuppressionCard } from "./hot_work.js";
import { formatOutage, renderOutageButtons } from "./outage.js";

const WATCHES_EVERY_MS = 15_000;
const CAMERAS = ["visible", "thermal"];

export default function shipPage({ id }) {
  let ship, queue, hotWork, coverage, rangeNm;

  async function loadCoverage(period) {
    const watches = await get(sitePath(id, "/watches"), { hours: period ?? 24 });
    const hours = period ?? (watches.every(({ first_us }) => ageS(first_us / 1000) < 3600) ? 1 : 24);
    coverage = { watches, endMs: now(), hours };
  }

  async function load() {
    [ship, queue, hotWork] = await Promise.all([
      get(sitePath(id)),
      get("queue", { site: id }),
      app.me.aboard ? get("suppressions") : null,
    ]);
    // It is the slowest part and the least urgent, so the page does not wait for it. Its own axis shows its age.
    if (!coverage || now() - coverage.endMs > WATCHES_EVERY_MS) loadCoverage(coverage?.hours).then(app.draw, () => {});
  }

  function camera([name, sensor], stale) {
    const well = sensor.state === "watching" && !stale;
    const src = apiUrl(sitePath(id, "/camera.jpg"), { camera: name, at: ship.pictures[name] });
    const old = ageS(ship.pictures[name]) > Math.max(app.me.stale_s, 30);
    return h(
      "figure.camera",
      { key: name, class: `${old ? "old" : ""} ${well ? "" : "unwell"}` },
      h(
        "div.frame",
        ship.pictures[name]
          ? [h("img", { src, alt: `The latest picture from ${name}` }), h("span.age", ago(ship.pictures[name]))]
          : h("span.soft", "No picture yet"),
      ),
      h(
        "figcaption",
        h("b", name),
        h("span.soft", capital(sensor.role)),
        chip(well ? "good" : stale ? "unknown" : "warning", stale ? "Not known" : capital(sensor.state)),
      ),
      sensor.reason && h("p.soft", [sensor.reason]),
    );
  }

  /** `verdict` is undefined for a hold that has never given a reading. */
  function renderHoldCard(name, verdict, sensor, stale) {
    const src = apiUrl(sitePath(id, "/hold.svg"), { hold: name, at: sensor?.seen_at });
    const isCurrent = !stale && sensor?.state === "watching";
    let stateChip = chip("unknown", "Not known");
    if (verdict?.fire) stateChip = chip("critical", "Fire");
    else if (isCurrent && Object.keys(verdict?.bay?.celsius ?? {}).length) stateChip = chip("good", "No fire");
    return card(
      `Hold ${name}`,
      stateChip,
      sensor &&
        sensor.state !== "watching" &&
        h("p.notice", capital(sensor.state), sensor.reason && [": ", sensor.reason]),
      verdict
        ? [
            h("p.inset", !isCurrent && "At the last reading: ", [verdict.summary], "."),
            h("img.bay", { src, alt: `Bay diagram of ${name}` }),
          ]
        : h("p.inset", "There has been no reading."),
    );
  }

  function renderHoldCards({ sensors = {}, holds = {} }, stale) {
    const names = new Set([
      ...Object.keys(holds),
      ...Object.keys(sensors).filter((name) => sensors[name].kind === "hold"),
    ]);
    const burningNames = [...names].filter((name) => holds[name]?.fire);
    return [...new Set([...burningNames, ...names])].map((name) =>
      renderHoldCard(name, holds[name], sensors[name], stale),
    );
  }

  function renderHeader(status) {
    const position = ship.told?.position;
    const backlog = ship.witnessed - ship.copied;
    return h(
      "header.card.case",
      { class: status.level },
      h("div", h("h1", ship.name), h("div.tools", renderStatusChip(status))),
      h(
        "div.tools",
        h("a.button", { href: pageUrl("incidents", { site: id }) }, "Incidents"),
        h("a.button", { href: pageUrl("audit", { site: id }) }, "Log"),
        mayAct() && !app.me.aboard && renderOutageButtons(ship),
        mayAct() && hotWork?.cameras.length > 0 && button("Hot work", () => openSuppressionDialog(hotWork.cameras)),
      ),
      facts([
        ["Position", position ? place(position) : "not known"],
        ["Course and speed", position && motion(position)],
        [app.me.aboard ? "Updated" : "Last heard", ago(ship.seen_at)],
        [
          "Log",
          !app.me.aboard &&
            (backlog > 0 ? `${counted(backlog, "record")} still to come` : `${counted(ship.copied, "record")} ashore`),
        ],
        ["Fleet", !app.me.aboard && ship.fleet],
      ]),
    );
  }

  function view() {
    const status = getShipStatus(ship);
    const { stale } = status;
    const { situation } = ship;
    const sensors = situation.sensors ?? {};
    const cameras = Object.entries(sensors).filter(([, { kind }]) => CAMERAS.includes(kind));
    const outage = formatOutage(ship);
    return [
      alarmQueue(queue),
      h(
        "div.stack",
        renderHeader(status),
        outage && h("p.notice", outage),
        stale &&
          status.as_of &&
          h(
            "p.notice",
            `There has been no news of her watch for ${span(ageS(status.as_of))}. Everything below is as it was then.`,
          ),
        renderSuppressionCard(hotWork?.suppressions ?? groupSuppressions(situation.suppressions)),
        h(
          "div.sensors",
          { class: stale && "outdated" },
          cameras.length > 0 &&
            card(
              "Cameras",
              null,
              h(
                "div.cameras",
                cameras.map((one) => camera(one, stale)),
              ),
            ),
          renderHoldCards(situation, stale),
          renderContactsCard(situation, { stale, rangeNm, onSelectRange: (selected) => (rangeNm = selected) }),
        ),
        coverage && renderCoverageCard(coverage, Object.keys(sensors), loadCoverage),
      ),
    ];
  }

  return { title: "Ship", layout: "ship", load, view };
}
