// Disables a control for a moment after it appears, moves or changes its target, so that a click or key that was aimed
// at the previous screen cannot act on something that the user has not seen.

import { say } from "./parts.js";

/** Longer than a double click, and than the time in which a person can abort a click. */
const SETTLE_MS = 800;
const guardStates = new WeakMap();
let updateTimer;

/** Returns the props that guard a control which acts on `incidents`, each with an id and a revision. */
export const getGuardProps = (incidents) => ({
  "data-guard": incidents.map(({ id, revision }) => `${id}@${revision}`).join(" "),
});

/** Call after each render. */
export function updateClickGuards() {
  const time = performance.now();
  const controls = [...document.querySelectorAll("[data-guard]")];
  const offsets = controls.map(getLayoutOffset); // all reads come before the writes, so that layout runs once
  let nextSettledAt = Infinity;
  for (const [index, control] of controls.entries()) {
    const state = guardStates.get(control) ?? {};
    const target = `${control.textContent} ${control.dataset.guard}`;
    if (state.target !== target) Object.assign(state, { target, changedAt: time });
    if (state.offset !== offsets[index]) Object.assign(state, { offset: offsets[index], movedAt: time });
    guardStates.set(control, state);
    const settledAt = Math.max(state.changedAt, state.movedAt) + SETTLE_MS;
    control.ariaDisabled = time < settledAt ? "true" : null;
    if (time < settledAt) nextSettledAt = Math.min(nextSettledAt, settledAt);
  }
  clearTimeout(updateTimer);
  if (nextSettledAt < Infinity) updateTimer = setTimeout(updateClickGuards, nextSettledAt - time);
}

/** Returns the position of the control's card or row in the layout, which scrolling does not change. */
function getLayoutOffset(control) {
  let [left, top] = [0, 0];
  for (let element = control.closest("[data-scope]") ?? control; element; element = element.offsetParent) {
    left += element.offsetLeft;
    top += element.offsetTop;
  }
  return `${left} ${top}`;
}

function blockUnsettledClick(event) {
  const control = event.target.closest("[data-guard]");
  if (!control) return;
  const isKeyboard = event.detail === 0;
  // The focus follows a control that moves, so a key is blocked only by a change of target.
  const isUnsettled = isKeyboard
    ? performance.now() - guardStates.get(control).changedAt < SETTLE_MS
    : control.ariaDisabled === "true";
  const isRepeatedClick = event.detail > 1 && control.matches("button");
  if (!isUnsettled && !isRepeatedClick) return;
  event.preventDefault();
  event.stopPropagation();
  if (!isRepeatedClick) say("Nothing was done: the screen had only just changed. Check it, then try again.", "warning");
}

addEventListener("click", blockUnsettledClick, { capture: true });
