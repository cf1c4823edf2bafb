// Pieces that several pages are made of.

import { app, request } from "./api.js";
import { h, render } from "./dom.js";
import { SEVERITIES, STATES, percent } from "./words.js";

const ICONS = {
  critical: "M8.2 3h7.6L21 8.2v7.6L15.8 21H8.2L3 15.8V8.2zM12 7.5V13m0 3.2v.3",
  warning: "M12 4l9.5 16h-19zM12 10v4.5m0 2.7v.3",
  info: "M12 3a9 9 0 100 18 9 9 0 000-18zm0 8v6m0-9.5v.3",
  good: "M4.5 12.5l5 5 10-11",
  sound: "M4 9.5v5h3.5L12 19V5L7.5 9.5zM15.5 9a4 4 0 010 6M18 6a8 8 0 010 12",
  silent: "M4 9.5v5h3.5L12 19V5L7.5 9.5zM16 9.5l5 5m0-5l-5 5",
  night: "M20 14.5A8.5 8.5 0 019.5 4 8.5 8.5 0 1020 14.5z",
  day: "M12 8a4 4 0 100 8 4 4 0 000-8zm0-5v1.5m0 15V21M3 12h1.5m15 0H21M5.6 5.6l1.1 1.1m10.6 10.6l1.1 1.1m0-12.8l-1.1 1.1M6.7 17.3l-1.1 1.1",
  fit: "M4 9V4h5m6 0h5v5m0 6v5h-5m-6 0H4v-5",
};
const MESSAGE_MS = 8_000;

export const icon = (name) =>
  h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: ICONS[name] }));
export const chip = (tone, ...text) => h("span.chip", { class: tone }, ...text);
export const empty = (...text) => h("p.empty", ...text);
export const severityChip = (severity) => chip(severity, icon(severity), SEVERITIES[severity]);

export function stateChip({ state, verdict, severity }) {
  if (state === "closed") return chip("", verdict === "false" ? "Closed: false alarm" : "Closed: real");
  return chip(state === "new" ? `solid ${severity}` : state === "acknowledged" ? "info" : "", STATES[state]);
}

export const card = (title, tools, ...content) =>
  h("section.card", h("header", h("h2", title), tools && h("div.tools", tools)), ...content);

export const heading = (title, note, ...tools) =>
  h("header.heading", h("div", h("h1", title), note && h("p.soft", note)), h("div.tools", tools));

export const table = (columns, rows) =>
  h(
    "div.scroll",
    // A narrow screen stacks each row's cells, and labels them from these properties.
    { style: Object.fromEntries(columns.map((name, index) => [`--column-${index + 1}`, JSON.stringify(name)])) },
    h(
      "table",
      h(
        "thead",
        h(
          "tr",
          columns.map((name) => h("th", { scope: "col" }, name)),
        ),
      ),
      h("tbody", rows),
    ),
  );

export const row = (props, ...cells) =>
  h(
    "tr",
    props,
    cells.map((cell) => h("td", [cell])),
  );
export const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.filter(([, value]) => value).map(([name, value]) => h("div", { key: name }, h("dt", name), h("dd", [value]))),
  );

export const field = (label, name, props = {}) => h("label.field", h("span", label), h("input", { name, ...props }));

export const choice = (label, name, options, chosen, props = {}) =>
  h(
    "label.field",
    h("span", label),
    h(
      "select",
      { name, ...props },
      options.map(([value, text]) => h("option", { key: value, value, selected: value === chosen }, text)),
    ),
  );

/**
 * Checkboxes that select either everything or some of `options`, each a pair of value and label. `selected` is a list
 * of values, or null for everything. Without `allLabel`, everything cannot be selected.
 */
export function renderScopePicker({ legend, name, allLabel, options, selected }) {
  const renderCheckbox = (label, props) => h("label.check", h("input", { type: "checkbox", ...props }), label);
  const onchange = ({ target, currentTarget }) => {
    for (const checkbox of currentTarget.elements) if (checkbox.name !== target.name) checkbox.checked = false;
  };
  return h(
    "fieldset",
    { onchange },
    h("legend", legend),
    allLabel && renderCheckbox(allLabel, { name: `all_${name}`, checked: !selected }),
    options.map(([value, label]) =>
      renderCheckbox(label, { name, value, checked: Boolean(selected?.includes(value)) }),
    ),
  );
}

/** Returns the values that the picker `name` selects in `formElement`, or null for everything. */
export function readScopePicker(formElement, name) {
  const values = new FormData(formElement);
  if (values.has(`all_${name}`)) return null;
  if (!values.has(name)) throw new Error(`Select at least one ${name}.`);
  return values.getAll(name);
}

/** A date and time in UTC, to the minute. `parseUtcField` converts its value for the API. */
export const renderUtcField = (label, name, props = {}) =>
  field(`${label}, UTC`, name, { type: "datetime-local", max: "9999-12-31T23:59", ...props });
export const parseUtcField = (value) => (value ? `${value}Z` : null);

export const valuesOf = (form) => Object.fromEntries(new FormData(form));

export function say(text, tone = "critical") {
  const message = document.createElement("p");
  Object.assign(message, { className: `message ${tone}`, role: "alert", textContent: text, popover: "manual" });
  document.querySelector(".message")?.remove();
  document.body.append(message);
  message.showPopover(); // only the top layer is drawn above a modal dialog
  setTimeout(() => message.remove(), MESSAGE_MS);
}

/** While its work goes on it cannot be pressed again, and a failure is shown. */
export function button(label, work, props = {}) {
  const onclick = async ({ currentTarget: element }) => {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await work();
    } catch (error) {
      say(error.message);
    }
    element.ariaBusy = null;
    app.draw();
  };
  return h("button", { type: "button", "aria-keyshortcuts": props["data-key"], ...props, onclick }, label);
}

/** A form whose refusal is shown in place, with what was typed left as it is. */
export function form(submit, ...content) {
  const onsubmit = async (event) => {
    event.preventDefault();
    const element = event.target;
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    element.querySelector(".problem").textContent = "";
    try {
      await submit(valuesOf(element), element);
    } catch (error) {
      element.querySelector(".problem").textContent = error.message;
    }
    element.ariaBusy = null;
  };
  return h("form.stack", { onsubmit }, ...content, h("p.problem", { role: "alert", mount() {} }));
}

export function dialog(title, content) {
  const element = document.createElement("dialog");
  element.ariaLabel = title;
  element.onclose = () => element.remove();
  document.body.append(element);
  render(element, [h("h2", title), content(() => element.close())]);
  element.showModal();
}

export function ask(title, fields, verb, submit) {
  dialog(title, (close) => {
    const buttons = h(
      "div.tools.end",
      h("button", { type: "button", onclick: close }, "Cancel"),
      h("button.primary", verb),
    );
    return form(async (values, element) => (await submit(values, element), close()), fields, buttons);
  });
}

export function tell(title, ...content) {
  dialog(title, (close) =>
    h("div.stack", content, h("div.tools.end", h("button.primary", { onclick: close }, "Close"))),
  );
}

/** Shows a signed record as JSON. `position` is its zero-based index in the log called `logName`. */
export function showRecord(logName, { position, record }) {
  tell(`Record ${position + 1} of ${logName}`, h("pre", { tabindex: 0 }, JSON.stringify(record, null, 2)));
}

/** Fetched first, so that a refusal is shown and not saved as the file. */
export async function download(url, name) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await request(url, { patient: true })).blob());
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** Each mark has a box in the pixels of a picture that is `width` by `height`. */
export function boxed(src, alt, { width, height }, marks) {
  const outline = ({ box, label, confidence }) =>
    h(
      "div.box",
      { style: getBoxStyle(box, { width, height }), "data-label": label, class: box[1] < height * 0.08 && "high" },
      h("span", `${label} ${percent(confidence)}`),
    );
  return h("div.boxed", h("img", { src, alt }), width > 0 && marks.map(outline));
}

/** Returns the CSS that positions a box, given in pixels of an image that is `width` by `height`, on that image. */
export function getBoxStyle([left, top, right, bottom], { width, height }) {
  const toPercent = (length, total) => `${(100 * length) / total}%`;
  return {
    left: toPercent(left, width),
    top: toPercent(top, height),
    width: toPercent(right - left, width),
    height: toPercent(bottom - top, height),
  };
}
