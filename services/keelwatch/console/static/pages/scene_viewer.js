// A scene's image with a box on each ship. It pans by scrolling, so touch and the arrow keys work natively.

import { app } from "../api.js";
import { h } from "../dom.js";
import { button, getBoxStyle } from "../parts.js";

const ZOOM_STEP = 2;
const MAX_ZOOM = 32;
/** Selecting a ship zooms in until its box spans this fraction of the viewport's width. */
const SELECTED_WIDTH_FRACTION = 0.08;

export class SceneViewer {
  #zoom = 1;
  #findings;
  /** The index of the selected ship, or null. */
  selectedIndex = null;

  get #viewport() {
    return document.querySelector(".scene-viewport");
  }

  /** Highlights the ship at `index`, and zooms in on it. */
  selectShip(index) {
    const { width, height, ships } = this.#findings;
    const [left, top, right, bottom] = ships[index].box;
    const zoom = (SELECTED_WIDTH_FRACTION * width) / Math.max(right - left, bottom - top);
    this.selectedIndex = index;
    this.#setZoom(Math.max(this.#zoom, zoom), { x: (left + right) / 2 / width, y: (top + bottom) / 2 / height });
    this.#viewport.scrollIntoView({ block: "nearest" });
  }

  /** `centre` is a point of the image, in fractions of its size. By default it is the point now in the centre. */
  #setZoom(zoom, centre) {
    const viewport = this.#viewport;
    centre ??= {
      x: (viewport.scrollLeft + viewport.clientWidth / 2) / viewport.scrollWidth,
      y: (viewport.scrollTop + viewport.clientHeight / 2) / viewport.scrollHeight,
    };
    this.#zoom = Math.max(1, Math.min(MAX_ZOOM, zoom));
    app.draw();
    viewport.scrollTo(
      centre.x * viewport.scrollWidth - viewport.clientWidth / 2,
      centre.y * viewport.scrollHeight - viewport.clientHeight / 2,
    );
  }

  renderControls() {
    const renderButton = (label, getZoom) => button(label, () => this.#setZoom(getZoom()), { class: "small" });
    return [
      renderButton("Zoom in", () => this.#zoom * ZOOM_STEP),
      renderButton("Zoom out", () => this.#zoom / ZOOM_STEP),
      renderButton("Fit", () => 1),
    ];
  }

  /** Only the selected or hovered ship has a tag, as tags would cover the ships beside it. */
  render(imageUrl, findings) {
    this.#findings = findings;
    const renderBox = ({ box }, index) =>
      h(
        "div.box",
        {
          style: getBoxStyle(box, findings),
          class: index === this.selectedIndex && "selected",
          onclick: () => this.selectShip(index),
        },
        h("span", index + 1),
      );
    const onpointermove = ({ pointerType, buttons, movementX, movementY }) => {
      if (pointerType === "mouse" && buttons === 1) this.#viewport.scrollBy(-movementX, -movementY);
    };
    const style = { "--zoom": this.#zoom, "--aspect": findings.width / findings.height };
    return h(
      "div.scene-viewport",
      { tabindex: 0, role: "group", "aria-label": "Scene. Arrow keys pan.", onpointermove },
      h(
        "div.boxed",
        { style },
        h("img", { src: imageUrl, alt: "The scene", draggable: "false" }),
        findings.ships.map(renderBox),
      ),
    );
  }
}
