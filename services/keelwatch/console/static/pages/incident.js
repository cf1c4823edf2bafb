// Whether an alarm is real, and what to do about it.

import {
  acknowledgeIncidents,
  annotateIncident,
  openAssignDialog,
  openCloseAsRealDialog,
  openFalseAlarmDialog,
  openShelveDialog,
  renderActionButton,
  submitAction,
} from "../actions.js";
import { apiUrl, app, get, mayAct, now, pageUrl } from "../api.js";
import { h } from "../dom.js";
import { button, card, chip, download, empty, facts, form, icon, row, severityChip, stateChip, table } from "../parts.js";
import { renderActivityChip } from "../standing.js";
import { ago, capital, clock, counted, deed, moment, percent } from "../words.js";
import { createMediaViewer } from "./incident_media.js";

const PROOF_EVERY_MS = 10_000;

export default function incidentPage({ id }) {
  let story, proof;
  let proved = {};
  const mediaViewer = createMediaViewer(id);

  async function load() {
    story = await get("incident", { id });
    mediaViewer.setStory(story);
    const gist = JSON.stringify([story.records.length, story.media]);
    const settled = proof && proof.witnessed === proof.records;
    if (gist !== proved.gist || (!settled && now() - proved.at > PROOF_EVERY_MS)) {
      proved = { gist, at: now() };
      get("incident/proof", { id })
        .then(
          (found) => (proof = found),
          () => (proof = null),
        )
        .then(app.draw);
    }
  }

  function bay() {
    const { kind, updated_at } = story.incident;
    return (
      kind === "hold_fire" &&
      card(
        "The bay, from astern",
        null,
        h("img.bay", { src: apiUrl("incident/bay.svg", { id, at: updated_at }), alt: "Bay diagram" }),
      )
    );
  }

  function why() {
    const grade = story.records.findLast(({ record }) => record.body.grade?.rules)?.record.body.grade;
    const rule = ({ rule: text, strength }) =>
      row({}, text, h("span.strength", h("meter", { value: strength }), percent(strength)));
    return card(
      "Why it was graded so",
      null,
      h(
        "ul.reasons",
        story.reasons.map((reason) => h("li", reason)),
      ),
      grade && [
        h("p.inset", "Graded ", h("b", capital(grade.level)), `, with a score of ${grade.score}.`),
        table(["Rule that fired", "Strength"], grade.rules.map(rule)),
      ],
    );
  }

  function proofCard() {
    const bundle = button(
      "Download bundle",
      () => download(apiUrl("bundle.zip", { incident: id }), `incident-${id.slice(-12)}.zip`),
      { class: "small" },
    );
    if (!proof) return card("Proof", bundle, empty("Not checked yet."));
    const witnessable = story.incident.sensor !== "desk" && (!app.me.aboard || proof.witnessed > 0);
    const witnessed =
      proof.witnessed === proof.records
        ? "Shore has countersigned them."
        : `Shore has countersigned ${proof.witnessed} of them so far.`;
    return card(
      "Proof",
      bundle,
      h(
        "div.proof",
        { class: proof.problem ? "critical" : "good" },
        icon(proof.problem ? "critical" : "good"),
        h(
          "div",
          h("b", proof.problem ? "The proof FAILS" : "The proof verifies"),
          h(
            "p",
            proof.problem
              ? `${capital(proof.problem)}.`
              : `Unchanged: ${counted(proof.records, "signed record")}${proof.files ? ` and ${counted(proof.files, "file")}` : ""}. ${witnessable ? witnessed : ""}`,
          ),
          h(
            "p.soft",
            "This server checked it. To rely on no server, run ",
            h("code", "keelwatch log verify"),
            " on the bundle.",
          ),
        ),
      ),
    );
  }

  function timeline() {
    const entry = ({ record: { id: name, kind, body, observed_at, evidence: files }, site }) => {
      const stored =
        kind === "evidence.stored" &&
        (body.unavailable ? `No ${body.media}: ${body.unavailable}` : `${capital(body.media)} stored`);
      const description = story.descriptions[name];
      const text = description
        ? [
            h("b", kind === "incident.cleared" && "Cleared: ", description.title),
            description.location && ` (${description.location})`,
            description.detail && `: ${description.detail}`,
          ]
        : kind === "action"
          ? body.order
            ? `The ship was told that ${deed(body)}`
            : deed(body)
          : stored || kind;
      return h(
        "li",
        {
          key: name,
          class:
            kind === "action"
              ? "deed"
              : description
                ? kind === "incident.cleared"
                  ? "good"
                  : body.severity === "critical"
                    ? "critical"
                    : "warning"
                : "minor",
        },
        h(
          "time",
          { title: moment(observed_at) },
          moment(observed_at).slice(0, 10) === moment(story.incident.opened_at).slice(0, 10)
            ? clock(observed_at)
            : moment(observed_at),
        ),
        h(
          "div",
          text,
          kind === "action" && site && !body.order && !app.me.aboard && " (aboard)",
          (body.comment || (kind === "action" && body.reason)) && h("blockquote", [body.comment || body.reason]),
          h("code.printed", files.join(" ")),
        ),
      );
    };
    const comment = async (given, element) => (await annotateIncident(id, "comment", given), element.reset());
    const box = h("input", {
      name: "comment",
      required: true,
      maxlength: 4000,
      autocomplete: "off",
      placeholder: "Add a comment",
      "aria-label": "Comment",
      "data-key": "c",
    });
    return card(
      "Timeline, in UTC",
      null,
      h("ol.timeline", story.records.map(entry)),
      mayAct() && h("div.inset.unprinted", form(comment, h("div.tools.one-line", box, h("button", "Comment")))),
    );
  }

  function tools() {
    const { state, assignee } = story.incident;
    const renderAction = (label, key, action, props) =>
      renderActionButton(label, [story.incident], action, { "data-key": key, ...props });
    const openAssign = (incidents) => openAssignDialog(incidents, story.people, assignee ?? app.me.name);
    const held =
      story.records.findLast(({ record }) => ["hold", "release"].includes(record.body.action))?.record.body.action ===
      "hold";
    return h(
      "div.tools.deeds",
      mayAct() && [
        (state === "new" || state === "shelved") &&
          renderAction("Acknowledge", "a", acknowledgeIncidents, { class: "primary" }),
        state === "closed"
          ? renderAction("Reopen", null, (incidents) => submitAction(incidents, "reopen"))
          : [
              renderAction("Close as real", "r", openCloseAsRealDialog),
              renderAction("False alarm", "f", openFalseAlarmDialog),
              renderAction("Shelve", "s", openShelveDialog),
              renderAction("Assign", "g", openAssign),
            ],
        story.media.length > 0 &&
          button(held ? "Release evidence" : "Hold evidence", () => annotateIncident(id, held ? "release" : "hold"), {
            title: "Evidence on hold is never removed to make room",
          }),
      ],
      button("Print report", () => print()),
    );
  }

  function view() {
    const { incident } = story;
    const seen = bay() || mediaViewer.renderClipCard();
    return [
      h("p.printed", `Keelwatch incident report, printed by ${app.me.name} on ${moment(now())} UTC. Incident ${id}.`),
      h(
        "header.card.case",
        { class: incident.severity },
        h(
          "div",
          h("h1", story.title, " · ", h("a", { href: pageUrl("ship", { id: incident.site }) }, incident.site_name)),
          h(
            "div.tools",
            severityChip(incident.severity),
            stateChip(incident),
            renderActivityChip(incident),
            incident.shore_acknowledged_by && chip("info", `Seen ashore by ${incident.shore_acknowledged_by}`),
            h("span.soft", [story.location, story.detail].filter(Boolean).join(" · ")),
          ),
        ),
        tools(),
        facts([
          ["Opened", `${moment(incident.opened_at)} UTC, ${ago(incident.opened_at)}`],
          ["Reached shore", !app.me.aboard && `${moment(incident.received_at)} UTC`],
          ["Assigned to", incident.assignee ?? "nobody"],
          ["Shelved until", incident.state === "shelved" && `${moment(incident.shelved_until)} UTC`],
          [
            "Recurrence of",
            incident.recurrence_of &&
              h("a", { href: pageUrl("incident", { id: incident.recurrence_of }) }, "an earlier false alarm"),
          ],
          ["Fleet", !app.me.aboard && incident.fleet],
        ]),
      ),
      incident.active &&
        incident.stale &&
        h(
          "p.notice",
          { role: "alert" },
          `The ship was last heard ${ago(incident.site_seen_at)}. This was active then; what has happened since is not known.`,
        ),
      mediaViewer.renderImageCard(),
      h("div.columns", h("div.stack", seen, !seen && why(), proofCard()), h("div.stack", seen && why(), timeline())),
    ];
  }

  return { title: "Incident", load, view, leave: mediaViewer.releaseClips };
}
