// Search the signed records, verify them, and take them away.

import { apiUrl, get, pageUrl } from "../api.js";
import { h } from "../dom.js";
import { button, card, chip, download, empty, heading, row, showRecord, table } from "../parts.js";
import { KINDS, SEVERITIES, capital, counted, deed, moment } from "../words.js";
import { anyOf, fetchResults, pager, period, renderSearchError, searchForm, siteChoice } from "./search.js";

const RECORD_KINDS = {
  ...KINDS,
  action: "Action by a person",
  "contact.started": "Contact first seen",
  "evidence.stored": "Evidence stored",
  "evidence.removed": "Evidence removed",
  suppressed: "Seen but suppressed",
  observation: "Still or scene",
  heartbeat: "Heartbeat",
  gap: "Gap",
  settings: "Settings",
};
const VERDICTS = {
  verified: ["good", "Verified"],
  partial: ["info", "Genuine but partial"],
  failed: ["solid critical", "FAILED"],
};

export default function audit(query) {
  const selection = { site: query.site, since: query.since, until: query.until };
  let sites, found, findings;
  let withhold = false;

  async function load() {
    [sites, found] = await Promise.all([get("sites"), fetchResults("records", query)]);
  }

  const nameOf = (site) => sites.find(({ id }) => id === site)?.name ?? "Shore";

  function line({ record, site, origin, position, ahead }) {
    const show = () => showRecord(nameOf(site), { position, record });
    const text = summary(record);
    return row(
      { key: `${origin} ${position}` },
      moment(record.observed_at),
      [nameOf(site), h("small", record.sensor)],
      h("code", record.kind),
      h(
        "div.wrap",
        record.incident ? h("a", { href: pageUrl("incident", { id: record.incident }) }, text) : text,
        ahead && chip("info", "Ahead of the backlog"),
      ),
      button(`No. ${position + 1}`, show, { class: "small", "data-step": true }),
    );
  }

  function verdict({ log, status, sentences }) {
    const name = sites.find(({ origin }) => origin === log)?.name;
    return h(
      "div.finding",
      h("div.tools", chip(...VERDICTS[status]), name && h("b", name), h("code", log)),
      h("p.soft", sentences.join(" ")),
    );
  }

  function view() {
    const verify = async () => (findings = await get("verification", selection, { patient: true }));
    const scope = `${query.site ? nameOf(query.site) : "every ship"}, ${query.since || query.until ? "in the period above" : "from the first record"}`;
    const tools = [
      h(
        "label.check",
        h("input", { type: "checkbox", onchange: ({ target }) => (withhold = target.checked) }),
        "Withhold positions",
      ),
      button(
        "Download bundle",
        () => download(apiUrl("bundle.zip", { ...selection, withhold_positions: withhold }), "bundle.zip"),
        { class: "small" },
      ),
      button("Trust file", () => download(apiUrl("trust.yaml"), "trust.yaml"), { class: "small" }),
      button("Verify", verify, { class: "small primary" }),
    ];
    const advice = h(
      "p.inset.soft",
      "Verify checks every signature and picture on this server. To rely on no server, run ",
      h("code", "keelwatch log verify bundle.zip --trust trust.yaml"),
      ".",
    );
    const downloadCsv = () => download(apiUrl("records.csv", { ...query, cursor: null }), "records.csv");
    const csv = button("Download CSV", downloadCsv, { class: "small" });
    const header = [
      heading("Audit", "The signed records of each ship, and of what people did here."),
      searchForm(
        "audit",
        siteChoice(sites, query),
        anyOf("Kind", "kind", RECORD_KINDS, query),
        anyOf("Severity", "severity", SEVERITIES, query),
        period(query),
      ),
    ];
    if (found.errorMessage) return [header, renderSearchError(found.errorMessage)];
    return [
      header,
      card(
        `Proof for ${scope}`,
        tools,
        findings ? findings.toSorted((a, b) => (b.status === "failed") - (a.status === "failed")).map(verdict) : advice,
      ),
      card(
        "Records, newest first",
        csv,
        found.records.length
          ? table(["Time, UTC", "Log", "Kind", "Contents", ""], found.records.map(line))
          : empty("No record matches."),
      ),
      pager("audit", query, found.next),
    ];
  }

  return { title: "Audit", still: true, load, view };
}

function summary({ kind, body }) {
  if (kind === "action") return [deed(body), body.comment ?? body.reason].filter(Boolean).join(": ");
  if (kind.startsWith("incident."))
    return [KINDS[body.kind] ?? body.kind, body.severity, body.reason].filter(Boolean).join(", ");
  if (kind.startsWith("contact."))
    return [`Track ${body.track}`, body.grade?.level, body.reason].filter(Boolean).join(", ");
  if (kind === "heartbeat") return `${capital(body.state)}, ${counted(body.frames ?? 0, "report")}`;
  return capital(body.media ?? body.reason ?? body.name ?? "");
}
