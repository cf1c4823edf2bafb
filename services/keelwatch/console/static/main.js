// The frame around every page: navigation, the live connection, the sound and the keys.

import { app, get, isLost, mayAct, now, pageUrl, request, send, unheardMs } from "./api.js";
import { updateClickGuards } from "./click_guard.js";
import { h, render } from "./dom.js";
import { listen } from "./live.js";
import admin from "./pages/admin.js";
import audit from "./pages/audit.js";
import { signIn, welcome } from "./pages/entry.js";
import fleet from "./pages/fleet.js";
import incident from "./pages/incident.js";
import incidents from "./pages/incidents.js";
import satellite from "./pages/satellite.js";
import ship from "./pages/ship.js";
import trends from "./pages/trends.js";
import { ask, button, empty, facts, field, icon, say, tell } from "./parts.js";
import { unanswered } from "./queue.js";
import { sound, soundAfresh, soundState, toggleSilence } from "./sound.js";
import { SEVERITIES, clock, span } from "./words.js";

const PAGES = { fleet, ship, incident, incidents, satellite, audit, trends, admin };
const KEYS = [
  ["1 to 6", "Go to a page"],
  ["n", "Open the most urgent alarm"],
  ["j, k", "Next or previous in a list; Enter opens it"],
  ["x", "Select the incident in focus"],
  ["a", "Acknowledge"],
  ["r, f", "Close as real, or as false"],
  ["s", "Shelve"],
  ["g", "Assign"],
  ["c", "Comment"],
  ["b", "Hide or show the boxes"],
  ["m", "Silence for ten minutes"],
  ["t", "Day or night"],
  ["?", "This list"],
];
const REFRESH_MS = 4_000;
const LOST_SOUNDS_AFTER_MS = 20_000;
const MAX_OVERDUE_MS = 10_000;
const MIN_REFRESH_GAP_MS = 150;
let page, stopListening, expired;
let queueRequestedAt = 0;
/** When the queue's requests began to fail, or null while they succeed. */
let queueFailedAt = null;

/**
 * A page has a title, `view()`, and maybe `load()`. Unless the page is `still`, `load()` is called again whenever an
 * incident changes, and every `refreshIntervalMs`.
 */
async function open() {
  const [, name, search] = location.hash.match(/^#\/(\w*)\??(.*)$/) ?? [];
  const query = Object.fromEntries(new URLSearchParams(search));
  document.querySelector("dialog")?.close();
  if (name !== "welcome" && !app.me) await identify();
  const home = app.me?.aboard ? () => ship({ id: "local" }) : fleet;
  const make = name === "welcome" ? welcome : !app.me ? signIn : Object.hasOwn(PAGES, name ?? "") ? PAGES[name] : home;
  page?.leave?.();
  page = {
    name: name || "",
    key: location.hash,
    bare: make === welcome || make === signIn,
    ready: false,
    ...make(query, expired),
  };
  scrollTo(0, 0);
  draw();
  await Promise.all([load(page).then(draw), app.me && !app.queue && loadQueue().then(draw)]);
}

async function identify() {
  app.me = await get("me").catch(() => null);
  if (!app.me) return;
  [expired, app.heardAt] = [false, performance.now()];
  stopListening?.();
  stopListening = listen((type, body) => {
    if (type === "beat") [app.skew, app.heardAt] = [new Date(body.now) - Date.now(), performance.now()];
    // A tab in the background has its timers slowed, but not its events.
    type === "beat" ? tick() : refresh();
  });
}

function forget(unasked) {
  if (!app.me) return;
  stopListening();
  Object.assign(app, { me: null, queue: null });
  page?.leave?.();
  [page, expired] = [null, unasked];
  open();
}

async function load(shown) {
  Object.assign(shown, { loading: true, requestedAt: performance.now() });
  try {
    await shown.load?.();
    Object.assign(shown, { ready: true, problem: null, loadedAt: Date.now() });
  } catch (error) {
    shown.problem = error.message;
  }
  shown.loading = false;
}

async function loadQueue() {
  const queue = await get("queue").catch(() => null);
  app.queueFailed = !queue;
  queueFailedAt = queue ? null : (queueFailedAt ?? performance.now());
  if (!queue || !app.me || queue.change < app.queue?.change) return;
  if (!getAlarmKeys(queue).isSubsetOf(getAlarmKeys(app.queue))) soundAfresh();
  app.queue = queue;
}

/** Returns a set that gains a key whenever an incident becomes unanswered, alarms again or escalates. */
function getAlarmKeys(queue) {
  const unansweredGroups = queue?.groups.filter(({ alarms }) => alarms[0].state === "new") ?? [];
  const getKeys = ({ alarms, revisions }) => [
    ...Object.entries(revisions).map(([id, revision]) => `${id} revision ${revision}`),
    ...alarms.filter(({ escalations }) => escalations).map(({ id, escalations }) => `${id} escalation ${escalations}`),
  ];
  return new Set(unansweredGroups.flatMap(getKeys));
}

/** Returns a function that runs `task`. All calls made during one run share a single further run. */
function coalesceCalls(task) {
  let currentRun, nextRun;
  return function runTask() {
    if (currentRun) return (nextRun ??= currentRun.then(() => ((nextRun = null), runTask())));
    currentRun = task()
      .then(() => new Promise((resolve) => setTimeout(resolve, MIN_REFRESH_GAP_MS)))
      .finally(() => (currentRun = null));
    return currentRun;
  };
}

// The two are independent, so that a slow page never delays an alarm.
const refreshQueue = coalesceCalls(async () => {
  queueRequestedAt = performance.now();
  if (app.me) await loadQueue();
  draw();
});
const refreshPage = coalesceCalls(async () => {
  if (page && (!page.still || !page.ready)) await load(page);
  draw();
});
const refresh = () => Promise.all([refreshQueue(), refreshPage()]);

function tick() {
  const pageIntervalMs = (page?.ready && page.refreshIntervalMs) || REFRESH_MS;
  if (app.me && performance.now() - queueRequestedAt > REFRESH_MS) refreshQueue();
  if (app.me && page && !page.loading && performance.now() - page.requestedAt > pageIntervalMs) refreshPage();
  draw();
}

function draw() {
  if (!page) return;
  const worst = Object.keys(SEVERITIES).find(unanswered);
  const lost = Boolean(app.me) && isLost();
  const outageMs = Math.max(unheardMs(), queueFailedAt === null ? 0 : performance.now() - queueFailedAt);
  if (expired || (app.me && mayAct()))
    sound(expired || outageMs > LOST_SOUNDS_AFTER_MS ? "lost" : worst !== "info" && worst);
  document.title = `${lost ? "NO CONNECTION · " : worst ? `(${unanswered(worst)} ${worst}) ` : ""}${page.title} · Keelwatch`;
  const loaded = page.ready && (page.bare || app.queue || app.queueFailed);
  const warning = getOutdatedWarning(lost);
  app.isOutdated = Boolean(warning);
  const content = loaded ? viewOf(page) : page.problem && empty(page.problem);
  const framed = app.me && !page.bare;
  render(document.getElementById("app"), [
    framed && bar(lost),
    framed && warning && h("p.lost", { role: "alert" }, icon("warning"), warning),
    h(
      "main",
      { key: page.key + page.bare, class: `${page.layout ?? ""} ${framed && warning ? "outdated" : ""}` },
      content,
    ),
  ]);
  updateClickGuards();
}

/** Returns why the data on the screen may be out of date, or null if it is current. */
function getOutdatedWarning(lost) {
  if (lost) return `No connection to the server for ${span(unheardMs() / 1000)}. New alarms are not shown.`;
  const suffix = "What you see may be out of date.";
  if (app.queueFailed) return `The alarms could not be fetched. ${suffix}`;
  if (!page.ready) return null;
  if (page.problem) return `${page.problem} ${suffix}`;
  // The wall clock also counts the time for which the computer was suspended.
  const overdueMs = Date.now() - page.loadedAt - (page.refreshIntervalMs ?? REFRESH_MS);
  return !page.still && overdueMs > MAX_OVERDUE_MS ? `The server is slow to answer. ${suffix}` : null;
}

/** What one site sent must not stop the bar and the sound from telling of the others. */
function viewOf(shown) {
  try {
    return shown.view();
  } catch (error) {
    console.error(error);
    return empty("This page cannot be shown, as its data is not of the expected shape.");
  }
}

function bar(lost) {
  const { aboard, role, name } = app.me;
  const pages = [
    ["", aboard ? "Ship" : "Fleet"],
    ["incidents", "Incidents"],
    ["satellite", "Satellite"],
    ["trends", "False alarms"],
    ["audit", "Audit"],
    ["admin", "Admin"],
  ];
  const current = { ship: "", fleet: "", incident: "incidents" }[page.name] ?? page.name;
  const link = ([to, label], n) =>
    h("a", { href: pageUrl(to), "data-key": n + 1, "aria-current": to === current && "page" }, label);
  const urgent = app.queue?.groups.map(({ alarms }) => alarms[0]).find(({ state }) => state === "new");
  const tally = (severity) =>
    unanswered(severity) > 0 &&
    h(
      "span",
      { class: severity },
      icon(severity),
      unanswered(severity),
      h("i", severity === "warning" && unanswered(severity) > 1 ? " warnings" : ` ${severity}`),
    );
  const night = document.documentElement.dataset.theme === "night";
  const sounds = { blocked: "Enable sound", silenced: "Silenced", on: "Silence for ten minutes" };
  return h(
    "header.bar",
    h("a.brand", { href: "#/" }, h("img", { src: "/static/icon.svg", alt: "" }), h("span", "Keelwatch")),
    h("nav", pages.slice(0, role === "admin" ? 6 : 5).map(link)),
    h(
      "div.tally",
      { role: "status" },
      urgent &&
        h(
          "a",
          { href: pageUrl("incident", { id: urgent.id }), "data-key": "n", title: "Unanswered alarms" },
          tally("critical"),
          tally("warning"),
        ),
    ),
    h("span.pulse", { class: lost && "off" }, lost ? "Offline" : `${clock(now())} UTC`),
    mayAct() &&
      button(
        [icon(soundState() === "on" ? "sound" : "silent"), soundState() !== "on" && h("i", sounds[soundState()])],
        toggleSilence,
        {
          class: `sound ${soundState()}`,
          "data-key": "m",
          "aria-label": sounds[soundState()],
          title: sounds[soundState()],
        },
      ),
    button(icon(night ? "day" : "night"), () => setTheme(night ? "day" : "night"), {
      "data-key": "t",
      "aria-label": night ? "Day theme" : "Night theme",
    }),
    button(name, account, { class: "who", title: "Account and keys", "data-key": "?" }),
  );
}

function setTheme(theme) {
  localStorage.setItem("theme", (document.documentElement.dataset.theme = theme));
}

function account() {
  const { name, role, fleets } = app.me;
  const secret = (label, id, autocomplete) => field(label, id, { type: "password", required: true, autocomplete });
  const change = () =>
    ask(
      "Change password",
      [secret("Present password", "old", "current-password"), secret("New password", "new", "new-password")],
      "Change",
      async (given) => {
        await send("POST", "me/password", given);
        say("Your password is changed.", "good");
      },
    );
  const signOut = async () => (await request("/auth/sign-out", { method: "POST" }), forget(false));
  tell(
    name,
    h("p.soft", `${role} of ${fleets?.join(", ") ?? "every fleet"}`),
    h("div.keys", facts(KEYS)),
    h("div.tools", !name.endsWith(")") && button("Change password", change), button("Sign out", signOut)),
  );
}

function press(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || key.length > 1 || document.querySelector("dialog[open]"))
    return;
  if (target.matches("input:not([type=checkbox]), textarea, select")) return;
  const steps = [...document.querySelectorAll("[data-step]")];
  const at = steps.findIndex((step) => step.closest("[data-scope], tr")?.contains(target));
  // A key that belongs to an alarm acts on the one in focus, and never on whichever happens to be first.
  const keyed = [...document.querySelectorAll("[data-key]")].find(
    (one) => one.dataset.key === key && (one.closest("[data-scope]")?.contains(target) ?? true),
  );
  if (key === "j" || key === "k") steps[Math.max(0, at + (key === "j" ? 1 : -1))]?.focus();
  else if (!keyed || event.repeat) return;
  else keyed.matches("input:not([type=checkbox])") ? keyed.focus() : keyed.click();
  event.preventDefault();
}

Object.assign(app, { draw, refresh, open, signedOut: () => forget(true) });
addEventListener("hashchange", open);
addEventListener("keydown", press);
setInterval(tick, 1000);
open();
