// Upload a scene, and see its ships.

import { apiUrl, app, get, mayAct, pageUrl, send } from "../api.js";
import { h } from "../dom.js";
import { Chart } from "../map.js";
import { button, card, chip, choice, download, empty, form, heading, row, showRecord, table } from "../parts.js";
import { ago, counted, percent, place } from "../words.js";
import { SceneViewer } from "./scene_viewer.js";

const ROWS_PER_PAGE = 500;
/** The server lists no more than this. */
const MAX_SCENES = 100;

export default function satellite({ id }) {
  const chart = new Chart(1_500_000);
  let scenes, scene, fleets, viewer, rowLimit;

  async function load() {
    fleets ??= app.me.fleets ?? [...new Set((await get("sites")).map(({ fleet }) => fleet))];
    scenes = await get("scenes");
    const wanted = id ?? scenes[0]?.id;
    if (wanted && (scene?.id !== wanted || scene.state === "searching")) {
      scene = await get(`scenes/${encodeURIComponent(wanted)}`);
      viewer = new SceneViewer();
      rowLimit = ROWS_PER_PAGE;
    }
  }

  async function upload({ file, fleet }) {
    location.hash = pageUrl("satellite", { id: (await send("POST", "scenes", file, { name: file.name, fleet })).id });
  }

  function result() {
    if (!scene?.findings) {
      const text = !scene
        ? "No scene has been uploaded yet."
        : scene.state === "failed"
          ? `It could not be searched: ${scene.problem}.`
          : "Searching for ships. A large scene takes minutes.";
      return card(scene?.name ?? "Scene", null, empty(text));
    }
    const { ships } = scene.findings;
    const placed = ships.flatMap(({ lon_lat }, n) =>
      lon_lat ? [{ id: n, lon: lon_lat[0], lat: lon_lat[1], tone: "seen", label: String(n + 1) }] : [],
    );
    const renderShipRow = ({ confidence, lon_lat }, index) =>
      row(
        { "aria-current": index === viewer.selectedIndex && "true" },
        button(`No. ${index + 1}`, () => viewer.selectShip(index), { class: "small" }),
        lon_lat ? place({ lon: lon_lat[0], lat: lon_lat[1] }) : "not known",
        percent(confidence),
      );
    const map = placed.length
      ? chart.show(placed)
      : empty(ships.length ? "The file does not say where it lies. A GeoTIFF would." : "No ship was found.");
    const scenePath = `scenes/${scene.id}`;
    const renderExport = (label, suffix) =>
      button(label, () => download(apiUrl(`${scenePath}/ships.${suffix}`), `${scene.name}.${suffix}`), {
        class: "small",
      });
    const openRecord = async () => showRecord(app.me.aboard ? "the ship" : "Shore", await get(`${scenePath}/record`));
    const showMore =
      ships.length > rowLimit &&
      h(
        "div.inset",
        button(`Show ${Math.min(ROWS_PER_PAGE, ships.length - rowLimit)} more`, () => (rowLimit += ROWS_PER_PAGE)),
      );
    return h(
      "div.stack",
      { key: scene.id },
      card(
        `${scene.name}: ${counted(ships.length, "ship")}`,
        [viewer.renderControls(), button("Signed record", openRecord, { class: "small" })],
        viewer.render(apiUrl(`${scenePath}/picture.jpg`), scene.findings),
      ),
      h(
        "div.columns.scene-ships",
        ships.length > 0 &&
          card(
            ships.length > rowLimit ? `${rowLimit} of ${counted(ships.length, "ship")}` : "Ships",
            [renderExport("Download CSV", "csv"), renderExport("Download GeoJSON", "geojson")],
            table(["Ship", "Position", "Confidence"], ships.slice(0, rowLimit).map(renderShipRow)),
            showMore,
          ),
        h("section.card", map),
      ),
    );
  }

  function listed(one) {
    const state = {
      done: chip("", counted(one.ship_count ?? 0, "ship")),
      failed: chip("warning", "Failed"),
      searching: chip("info", "Searching"),
    }[one.state];
    const link = h("a", { href: pageUrl("satellite", { id: one.id }), "data-step": true }, one.name);
    return h(
      "li",
      { key: one.id, "aria-current": one.id === scene?.id && "true", "data-scope": true },
      h("div", link, h("small", `${one.by}, ${ago(one.uploaded_at)}`)),
      state,
    );
  }

  function view() {
    const file = h(
      "label.field",
      h("span", "GeoTIFF, JPEG 2000 or a picture"),
      h("input", { type: "file", name: "file", required: true }),
    );
    const fleet =
      fleets.length > 1 &&
      choice(
        "For the fleet",
        "fleet",
        fleets.map((name) => [name, name]),
      );
    return [
      heading("Satellite", "Finds the ships in an optical or radar scene, and puts them on record."),
      h(
        "div.sided",
        h(
          "div.stack",
          mayAct() &&
            card(
              "Upload a scene",
              null,
              h(
                "div.inset",
                form((given) => upload({ fleet: fleets[0], ...given }), file, fleet, h("button.primary", "Find ships")),
              ),
            ),
          scenes.length > 0 &&
            card(
              scenes.length < MAX_SCENES ? "Scenes" : `The latest ${MAX_SCENES} scenes`,
              null,
              h("ul.list", scenes.map(listed)),
            ),
        ),
        result(),
      ),
    ];
  }

  return { title: "Satellite", load, view };
}
