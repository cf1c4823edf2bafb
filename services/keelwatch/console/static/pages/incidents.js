// Every incident, past and present.

import {
  acknowledgeIncidents,
  openCloseAsRealDialog,
  openFalseAlarmDialog,
  openShelveDialog,
  renderActionButton,
} from "../actions.js";
import { app, get, mayAct, pageUrl } from "../api.js";
import { getGuardProps } from "../click_guard.js";
import { h } from "../dom.js";
import { button, card, empty, heading, row, severityChip, stateChip, table } from "../parts.js";
import { renderActivityChip } from "../standing.js";
import { KINDS, SEVERITIES, STATES, counted, moment } from "../words.js";
import { anyOf, fetchResults, pager, period, renderSearchError, searchForm, siteChoice } from "./search.js";

const VERDICTS = { real: "Real", false: "False alarm" };
const COLUMNS = ["", "Opened, UTC", "Incident", "Ship", "Severity", "On site", "Handling", "Assigned to"];

const isOpen = ({ state }) => state !== "closed";

export default function incidents(query) {
  /** The revision at which each incident was selected, by id. A selection never carries over to another revision. */
  const selectedRevisions = new Map();
  let sites, found;

  const isSelected = (incident) => selectedRevisions.get(incident.id) === incident.revision;

  async function load() {
    [sites, found] = await Promise.all([sites ?? get("sites"), fetchResults("incidents", query)]);
    // An incident that leaves the page must not return to it selected.
    const shownIds = new Set(found.incidents?.filter(isSelected).map(({ id }) => id));
    for (const id of selectedRevisions.keys()) if (!shownIds.has(id)) selectedRevisions.delete(id);
  }

  function selectIncidents(selection) {
    for (const { id, revision } of selection) selectedRevisions.set(id, revision);
  }

  function renderCheckbox(incident) {
    const onchange = ({ target }) => {
      if (target.checked) selectIncidents([incident]);
      else selectedRevisions.delete(incident.id);
      app.draw();
    };
    const props = {
      type: "checkbox",
      "aria-label": "Select",
      "data-key": "x",
      checked: isSelected(incident),
      onchange,
    };
    return h("input", { ...props, ...getGuardProps([incident]) });
  }

  const renderRow = (incident) =>
    row(
      { key: incident.id, "data-scope": true },
      mayAct() && isOpen(incident) && renderCheckbox(incident),
      moment(incident.opened_at),
      h(
        "a",
        { href: pageUrl("incident", { id: incident.id }), "data-step": true },
        KINDS[incident.kind] ?? incident.kind,
      ),
      [incident.site_name, incident.sensor !== "desk" && h("small", incident.sensor)],
      severityChip(incident.severity),
      renderActivityChip(incident),
      stateChip(incident),
      incident.assignee,
    );

  /** The buttons keep their positions whatever is selected, so that none appears under the pointer. */
  function renderTools(selection) {
    const openIncidents = found.incidents.filter(isOpen);
    // These need no click guard: they act only on what the user selected, at the selected revisions.
    const renderAction = (label, key, action, targets = selection) =>
      button(label, () => action(targets), { class: "small", "data-key": key, disabled: !targets.length });
    return [
      renderAction(
        "Acknowledge",
        "a",
        acknowledgeIncidents,
        selection.filter(({ state }) => state !== "acknowledged"),
      ),
      renderAction("Shelve", "s", openShelveDialog),
      renderAction("Close as real", "r", openCloseAsRealDialog),
      renderAction("False alarm", "f", openFalseAlarmDialog),
      renderActionButton("Select all", openIncidents, selectIncidents, {
        class: "small",
        disabled: selection.length === openIncidents.length,
      }),
      button("Select none", () => selectedRevisions.clear(), { class: "small", disabled: !selection.length }),
    ];
  }

  function renderResults() {
    const selection = found.incidents.filter(isSelected);
    const countText = counted(found.incidents.length, "incident") + (found.next ? " on this page" : "");
    return [
      card(
        selection.length ? `${selection.length} selected` : countText,
        mayAct() && found.incidents.length > 0 && renderTools(selection),
        found.incidents.length ? table(COLUMNS, found.incidents.map(renderRow)) : empty("No incident matches."),
      ),
      pager("incidents", query, found.next),
    ];
  }

  const view = () => [
    heading("Incidents", "Newest first. An incident that changes is deselected."),
    searchForm(
      "incidents",
      siteChoice(sites, query),
      anyOf("Kind", "kind", KINDS, query),
      anyOf("Severity", "severity", SEVERITIES, query),
      anyOf("Handling", "state", STATES, query),
      anyOf("Verdict", "verdict", VERDICTS, query),
      period(query),
    ),
    found.errorMessage ? renderSearchError(found.errorMessage) : renderResults(),
  ];

  return { title: "Incidents", load, view };
}
