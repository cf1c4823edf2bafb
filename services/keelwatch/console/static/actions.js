// What an operator can do about incidents. Each function takes the incidents as they were drawn, and sends their
// revisions, so that the server refuses an action on anything that has changed since.

import { app, now, pageUrl, send } from "./api.js";
import { getGuardProps } from "./click_guard.js";
import { h } from "./dom.js";
import { ask, button, choice, field, severityChip, stateChip, tell } from "./parts.js";
import { KINDS, clock, counted } from "./words.js";

const CONFLICT_STATUS = 409;
const SHELVES = [
  [0.25, "15 minutes"],
  [1, "1 hour"],
  [4, "4 hours"],
  [12, "12 hours"],
  [24, "1 day"],
  [167.9, "7 days"],
];

/** The note of the last dialog that was refused with a conflict. It is offered again for the same incidents. */
let draft = {};

/** Returns a button that calls `action(incidents)`, and that is disabled just after `incidents` or its position change. */
export const renderActionButton = (label, incidents, action, props = {}) =>
  button(label, () => action(incidents), { ...props, ...getGuardProps(incidents) });

/** Sends an action that is valid for any revision, such as a comment. */
export const annotateIncident = (id, action, fields = {}) =>
  send("POST", "actions", { incidents: [id], action, ...fields });

/** Sends `action` for exactly these revisions of `incidents`. If one has changed, it shows the change instead. */
export async function submitAction(incidents, action, fields = {}) {
  const revisions = Object.fromEntries(incidents.map(({ id, revision }) => [id, revision]));
  try {
    await send("POST", "actions", { incidents: Object.keys(revisions), revisions, action, ...fields });
    draft = {};
  } catch (error) {
    if (error.status !== CONFLICT_STATUS) throw error;
    draft = { key: getDraftKey(incidents), comment: fields.comment };
    app.refresh();
    showConflicts(error.body.conflicts);
  }
}

export const acknowledgeIncidents = (incidents) => submitAction(incidents, "acknowledge");

function showConflicts(conflicts) {
  const renderChange = ({ at, text }) => h("li", `${clock(at)} UTC: ${text}`);
  const renderConflict = ({ incident, changes }) =>
    h(
      "li",
      h(
        "div.tools",
        h("a", { href: pageUrl("incident", { id: incident.id }) }, formatIncidentName(incident)),
        severityChip(incident.severity),
        stateChip(incident),
      ),
      h("ul.reasons", changes.map(renderChange)),
    );
  document.querySelector("dialog[open]")?.close();
  tell(
    "Nothing was done",
    h("p.notice", { role: "alert" }, "This changed after it was shown to you. Look at it again before you act."),
    h("ul.targets", conflicts.map(renderConflict)),
  );
}

const getDraftKey = (incidents) => incidents.map(({ id }) => id).join(" ");
const formatIncidentName = ({ kind, site_name }) => `${KINDS[kind] ?? kind} · ${site_name}`;
const formatCount = (incidents) => (incidents.length > 1 ? ` ${counted(incidents.length, "incident")}` : "");

function renderNoteField(label, incidents) {
  const value = draft.key === getDraftKey(incidents) && draft.comment;
  return field(label, "comment", { maxlength: 4000, autocomplete: "off", value });
}

/** Lists what a dialog will act on, as the dialog covers the page. */
function renderTargets(incidents) {
  const renderTarget = (incident) =>
    h("li.tools", h("b", formatIncidentName(incident)), h("small", incident.sensor), severityChip(incident.severity));
  return h("ul.targets", incidents.map(renderTarget));
}

export function openShelveDialog(incidents) {
  const fields = [
    renderTargets(incidents),
    h("p.soft", "It comes back as unanswered afterwards, or at once if it gets worse."),
    choice("For", "hours", SHELVES, 1),
    renderNoteField("Why", incidents),
  ];
  ask(`Shelve${formatCount(incidents)}`, fields, "Shelve", ({ hours, comment }) =>
    submitAction(incidents, "shelve", { until: new Date(now() + hours * 3600e3).toISOString(), comment }),
  );
}

function openCloseDialog(incidents, verdict) {
  const fields = [
    renderTargets(incidents),
    incidents.some(({ active }) => active) &&
      h(
        "p.notice",
        app.me.aboard
          ? "This is still active."
          : "The site still reports this as active. Closing it here does not silence the ship.",
      ),
    renderNoteField("What it was", incidents),
  ];
  ask(
    `Close${formatCount(incidents)} as ${verdict === "real" ? "real" : "a false alarm"}`,
    fields,
    "Close the incident",
    ({ comment }) => submitAction(incidents, "close", { verdict, comment }),
  );
}

export const openCloseAsRealDialog = (incidents) => openCloseDialog(incidents, "real");
export const openFalseAlarmDialog = (incidents) => openCloseDialog(incidents, "false");

export function openAssignDialog(incidents, people, selectedName) {
  const options = [["", "Nobody"], ...people.map((name) => [name, name])];
  ask("Assign", choice("To", "assignee", options, selectedName), "Assign", ({ assignee }) =>
    submitAction(incidents, "assign", { assignee: assignee || null }),
  );
}
