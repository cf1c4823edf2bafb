// An incident's images and clips, and which of them is selected.

import { annotateIncident } from "../actions.js";
import { apiUrl, app, mayAct, now, request, sitePath } from "../api.js";
import { h } from "../dom.js";
import { boxed, button, card, empty } from "../parts.js";
import { clock } from "../words.js";

/** A clip starts playing this long before its alarm. */
const LEAD_S = 5;

/** Returns the media cards of incident `id`. Call `setStory` before rendering, and `releaseClips` on leaving. */
export function createMediaViewer(id) {
  let story, chosen, chosenClip;
  let boxes = true;
  const clips = new Map();

  function setStory(latest) {
    // An earlier image must not stay on the screen while the buttons act on a later alarm.
    if (latest.incident.alarm_revision !== story?.incident.alarm_revision) chosen = chosenClip = null;
    story = latest;
  }

  const evidence = ({ digest }, rest = "", query = {}) =>
    apiUrl(sitePath(story.incident.site, `/evidence/${encodeURIComponent(digest)}${rest}`), query);
  const recordOf = (media) => story.records.find(({ record }) => record.id === media.record);

  /** Returns a button for each of `media`, labelled with its time, or nothing if there is only one. */
  function renderMediaStrip(media, shown, onSelect) {
    const renderButton = (item) =>
      button(clock(recordOf(item)?.record.observed_at), () => onSelect(item), {
        key: item.digest,
        class: "small",
        "aria-pressed": String(item === shown),
      });
    return media.length > 1 && h("div.tools.media-strip", media.map(renderButton));
  }

  function renderImageCard() {
    const all = story.media.filter((one) => !one.clip);
    const showable = all.filter((one) => one.state === "here" || one.thumbnail);
    const shown =
      showable.find((one) => one.digest === chosen) ??
      showable.findLast((one) => recordOf(one)?.positions.length) ??
      showable.at(-1);
    if (!shown)
      return (
        all.length > 0 &&
        card(
          "Picture",
          null,
          empty(
            all.some((one) => one.state === "coming")
              ? "The picture is on its way from the ship."
              : "The picture is no longer held.",
          ),
        )
      );
    const { record, positions } = recordOf(shown) ?? { record: { body: {} }, positions: [] };
    const marks = boxes ? positions.map((position, n) => ({ ...record.body.targets[n], box: position.box })) : [];
    const whole = shown.state === "here";
    const figure = (dehazed, title, note) =>
      h(
        "figure",
        boxed(evidence(shown, "/picture.jpg", { dehazed, whole }), title, record.body, dehazed ? [] : marks),
        h("figcaption", h("b", title), h("span.soft", note)),
      );
    const isLatestMissing = !showable.includes(all.at(-1)) && all.at(-1).state === "coming";
    const selectImage = ({ digest }) => {
      chosen = digest;
      chosenClip = null;
    };
    return card(
      `Picture at ${clock(record.observed_at)} UTC`,
      [
        button("Boxes", () => (boxes = !boxes), { class: "small", "aria-pressed": String(boxes), "data-key": "b" }),
        whole && h("a.button.small", { href: evidence(shown) }, "Save original"),
      ],
      renderMediaStrip(showable, shown, selectImage),
      isLatestMissing && h("p.notice", "A later picture is on its way from the ship."),
      h(
        "div.pair",
        figure(false, "Original", whole ? "the signed evidence" : "a thumbnail; the picture itself has not arrived"),
        figure(true, "Dehazed", "an aid to the eye, not evidence"),
      ),
    );
  }

  function renderClipCard() {
    const all = story.media.filter((one) => one.clip);
    const here = all.filter((one) => one.state === "here");
    const shown =
      here.find((one) => one.digest === chosenClip) ??
      here.find((one) => one.record === story.media.find(({ digest }) => digest === chosen)?.record) ??
      here.at(-1);
    if (!shown) {
      const coming = all.some((one) => one.state === "coming");
      const filming = !all.length && story.media.length > 0 && now() - new Date(story.incident.updated_at) < 90_000;
      const hurry =
        coming && mayAct() && button("Send it first", () => annotateIncident(id, "request_clip"), { class: "small" });
      return (
        (coming || filming) &&
        card(
          "Clip",
          hurry,
          empty(
            coming
              ? "The clip is aboard. Clips come last over the link, unless you ask."
              : "The camera films until 20 s after the alarm. Its clip follows.",
          ),
        )
      );
    }
    if (!clips.has(shown.digest)) {
      clips.set(shown.digest, {});
      request(evidence(shown, "/clip.mp4"), { patient: true })
        .then((reply) => reply.blob())
        .then(
          (blob) => ({ src: URL.createObjectURL(blob) }),
          (error) => ({ problem: error.message }),
        )
        .then((result) => (clips.set(shown.digest, result), app.draw()));
    }
    const { src, problem } = clips.get(shown.digest);
    const { time_s, from_s } = story.records.find(({ record }) => record.evidence.includes(shown.digest)).record.body;
    const start = Math.max(0, time_s - from_s - LEAD_S) || 0;
    const onloadedmetadata = ({ target }) =>
      Object.assign(target, { muted: true, currentTime: start })
        .play()
        .catch(() => {});
    const player = src
      ? h("video", {
          key: src,
          src,
          controls: true,
          loop: true,
          playsinline: true,
          "aria-label": "Clip",
          onloadedmetadata,
        })
      : empty(problem ?? "Loading the clip…");
    const again = problem && button("Try again", () => clips.delete(shown.digest), { class: "small" });
    return h(
      "div.clip",
      card(
        "Clip",
        [again, h("a.button.small", { href: evidence(shown) }, "Save original")],
        renderMediaStrip(here, shown, ({ digest }) => (chosenClip = digest)),
        player,
      ),
    );
  }

  const releaseClips = () => clips.forEach(({ src }) => src && URL.revokeObjectURL(src));

  return { setStory, renderImageCard, renderClipCard, releaseClips };
}
