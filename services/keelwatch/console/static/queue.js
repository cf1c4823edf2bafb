// The alarm queue.

import { acknowledgeIncidents, renderActionButton } from "./actions.js";
import { apiUrl, app, mayAct, pageUrl } from "./api.js";
import { h } from "./dom.js";
import { chip, icon, stateChip } from "./parts.js";
import { renderActivityChip } from "./standing.js";
import { ago, counted } from "./words.js";

const IMAGE_RETRY_MS = 10_000;
const PICTURED = ["fire", "smoke", "vessel_fire", "contact", "hold_fire"];

export const unanswered = (severity) =>
  Object.values(app.queue?.sites ?? {}).reduce((sum, load) => sum + (load.unanswered[severity] ?? 0), 0);

export function alarmQueue(queue) {
  const cards = queue.groups.flatMap((group) =>
    group.count > group.alarms.length ? [renderGroupCard(group)] : group.alarms.map(renderAlarmCard),
  );
  return h(
    "section.queue",
    { "aria-label": "Alarms" },
    h("header", h("h2", "Alarms"), h("span.soft", "Most urgent first")),
    cards.length ? h("ol", cards) : renderEmptyQueue(queue),
    queue.more > 0 && h("a.more", { href: pageUrl("incidents") }, `and ${counted(queue.more, "less urgent incident")}`),
  );
}

/** An empty queue is green only if the server says that every ship is known to be quiet. */
function renderEmptyQueue({ all_quiet, site_count, unknown_count, sites }) {
  const renderSummary = (level, text) =>
    h("div.calm", { class: level }, icon(level === "unknown" ? "warning" : level), text);
  const formatShips = (count) =>
    site_count === 1 ? "the ship is" : `${counted(count, "ship")} ${count === 1 ? "is" : "are"}`;
  const burningCount = Object.values(sites).filter(({ burning }) => burning).length;
  if (app.isOutdated) return renderSummary("unknown", "Not known");
  if (all_quiet) return renderSummary("good", "No alarm needs anyone");
  if (!site_count) return renderSummary("unknown", "No ship is visible to you, so no alarm can show here");
  if (burningCount) return renderSummary("critical", `No open alarm, but ${formatShips(burningCount)} burning`);
  return renderSummary("unknown", `No open alarm, but ${formatShips(unknown_count)} not known to be quiet`);
}

const renderAlarmCard = (alarm) => renderCard(alarm, { label: "Acknowledge", incidents: [alarm] });

function renderGroupCard({ count, alarms: [alarm], revisions }) {
  const incidents = Object.entries(revisions).map(([id, revision]) => ({ id, revision }));
  const { site, kind, severity, state } = alarm;
  return renderCard(alarm, {
    label: `Acknowledge ${incidents.length < count ? incidents.length : `all ${count}`}`,
    incidents,
    groupLink: h("a", { href: pageUrl("incidents", { site, kind, severity, state }) }, `${count - 1} more`),
  });
}

/** The card shows `alarm`, and its button acknowledges `incidents`. */
function renderCard(alarm, { label, incidents, groupLink }) {
  const isStale = alarm.active && alarm.stale;
  const detail = [alarm.location, alarm.detail].filter(Boolean).map((text) => ` · ${text}`);
  return h(
    "li.alarm",
    {
      key: alarm.id,
      class: [alarm.severity, alarm.state, groupLink && "flood", isStale && "stale"].filter(Boolean).join(" "),
      "data-scope": true,
    },
    renderThumbnail(alarm),
    h(
      "div.about",
      h(
        "div.top",
        h(
          "a.title",
          { href: pageUrl("incident", { id: alarm.id }), "data-step": true },
          icon(alarm.severity),
          alarm.title,
        ),
        h("time", ago(alarm.opened_at)),
      ),
      h("div.where", h("b", alarm.site_name), detail),
      h(
        "div.tools",
        alarm.state === "new" && mayAct()
          ? renderActionButton(label, incidents, acknowledgeIncidents, { class: "small", "data-key": "a" })
          : stateChip(alarm),
        (isStale || !alarm.active) && renderActivityChip(alarm),
        alarm.escalations > 0 && alarm.state === "new" && chip("critical", "Escalated"),
        alarm.shore_acknowledged_by && chip("info", "Seen ashore"),
        alarm.assignee && chip("", alarm.assignee),
        groupLink,
      ),
    ),
  );
}

/** The URL changes with the incident's latest image or record, so that the browser never keeps an earlier one. */
function renderThumbnail({ id, kind, picture, updated_at }) {
  if (!PICTURED.includes(kind)) return null;
  const isHoldFire = kind === "hold_fire";
  if (!isHoldFire && !picture) return h("div.small-picture", h("small", "No picture yet"));
  const src = isHoldFire
    ? apiUrl("incident/bay.svg", { id, at: updated_at })
    : apiUrl("incident/small.jpg", { id, picture });
  return h(
    "div.small-picture",
    h("img", { key: src, src, alt: "", loading: "lazy", class: isHoldFire && "bay", onerror: retryImage }),
  );
}

function retryImage({ target }) {
  setTimeout(() => target.isConnected && target.setAttribute("src", target.src), IMAGE_RETRY_MS);
}
