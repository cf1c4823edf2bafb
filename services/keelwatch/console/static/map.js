// A Mercator chart of the world's shorelines, with marks on it. The world is one unit square.

import { apiUrl, request } from "./api.js";
import { h, render } from "./dom.js";
import { icon } from "./parts.js";

const FINE_FROM = 9_000;
const CLOSEST = 2e6;
const MOST_LABELS = 12;
const LABEL = { letter: 7.5, height: 20 };
const GRID_STEPS = [30, 10, 5, 2, 1, 0.5, 0.25, 0.1, 0.05, 0.02];
const shores = {};

const worldX = (lon) => (lon + 180) / 360;
const worldY = (lat) => 0.5 - Math.asinh(Math.tan((Math.max(-85, Math.min(85, lat)) * Math.PI) / 180)) / (2 * Math.PI);
const latitude = (y) => (Math.atan(Math.sinh((0.5 - y) * 2 * Math.PI)) * 180) / Math.PI;

async function loadRings(detail) {
  const numbers = new Int32Array(
    await (await request(apiUrl("shorelines", { detail }), { patient: true })).arrayBuffer(),
  );
  const rings = [];
  for (let at = 0; at < numbers.length;) {
    const ring = { points: new Float64Array(2 * numbers[at++]), left: 1, right: 0, top: 1, bottom: 0 };
    for (let n = 0, lon = 0, lat = 0; n < ring.points.length; n += 2) {
      const x = (ring.points[n] = worldX((lon += numbers[at++]) / 1000));
      const y = (ring.points[n + 1] = worldY((lat += numbers[at++]) / 1000));
      ring.left = Math.min(ring.left, x);
      ring.right = Math.max(ring.right, x);
      ring.top = Math.min(ring.top, y);
      ring.bottom = Math.max(ring.bottom, y);
    }
    rings.push(ring);
  }
  return rings;
}

export class Chart {
  #marks = [];
  #view = { x: 0.5, y: 0.42, scale: 1000 };
  #following = true;
  #pointers = new Map();
  #element;
  #canvas;
  #painted;
  #frame;
  #closest;

  /** `closest` is the largest scale that fitting the marks may choose, in pixels for the whole world. */
  constructor(closest) {
    this.#closest = closest;
  }

  /** Marks have id, lat, lon, tone and label, and may have href and course. The most urgent comes first. */
  show(marks) {
    this.#marks = marks;
    this.#drawSoon();
    return h("div.chart", {
      tabindex: 0,
      role: "group",
      "aria-label": "Map. Arrow keys pan; plus and minus zoom.",
      mount: (element) => this.#mount(element),
    });
  }

  #mount(element) {
    this.#element = element;
    new ResizeObserver(() => this.#drawSoon()).observe(element);
    element.onwheel = (event) => {
      event.preventDefault();
      this.#zoom(Math.exp((-Math.sign(event.deltaY) * Math.min(Math.abs(event.deltaY), 120)) / 300), event);
    };
    element.ondblclick = (event) => event.target === this.#canvas && this.#zoom(2, event);
    element.onpointerdown = (event) => {
      if (event.target !== this.#canvas) return;
      this.#canvas.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, event);
    };
    element.onpointermove = (event) => this.#drag(event);
    element.onpointerup = element.onpointercancel = (event) => this.#pointers.delete(event.pointerId);
    element.onkeydown = (event) => {
      const step = { ArrowLeft: [80, 0], ArrowRight: [-80, 0], ArrowUp: [0, 80], ArrowDown: [0, -80] }[event.key];
      const factor = { "+": 2, "=": 2, "-": 0.5 }[event.key];
      if (event.ctrlKey || event.metaKey || !(step || factor)) return;
      event.preventDefault();
      step ? this.#pan(...step) : this.#zoom(factor);
    };
  }

  #drag(event) {
    const before = this.#pointers.get(event.pointerId);
    if (!before) return;
    const other = [...this.#pointers.values()].find((one) => one !== before);
    const apart = (one) => Math.max(1, Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY));
    if (other) this.#zoom(apart(event) / apart(before), other);
    else this.#pan(event.clientX - before.clientX, event.clientY - before.clientY);
    this.#pointers.set(event.pointerId, event);
  }

  #pan(right, down) {
    const view = this.#view;
    view.x = (((view.x - right / view.scale) % 1) + 1) % 1;
    view.y = Math.max(0.05, Math.min(0.95, view.y - down / view.scale));
    this.#following = false;
    this.#drawSoon();
  }

  #zoom(factor, about) {
    const box = this.#element.getBoundingClientRect();
    const [right, down] = about
      ? [about.clientX - box.x - box.width / 2, about.clientY - box.y - box.height / 2]
      : [0, 0];
    this.#pan(-right, -down);
    this.#view.scale = Math.max(box.width, Math.min(CLOSEST, this.#view.scale * factor));
    this.#pan(right, down);
  }

  /** The widest gap between the marks is left out, so that a fleet astride the date line stays together. */
  #fit(width, height) {
    if (!this.#marks.length) return void (this.#view.scale = width);
    const xs = this.#marks.map((mark) => worldX(mark.lon)).sort((a, b) => a - b);
    const ys = this.#marks.map((mark) => worldY(mark.lat));
    const gaps = xs.map((x, n) => (xs[n + 1] ?? xs[0] + 1) - x);
    const widest = Math.max(...gaps);
    const [top, bottom] = [Math.min(...ys), Math.max(...ys)];
    const fitting = Math.min(
      Math.max(width - 280, width / 2) / Math.max(1 - widest, 1e-9),
      (height * 0.7) / (bottom - top),
    );
    const [x, y] = [(xs[gaps.indexOf(widest)] + widest / 2 + 0.5) % 1, (top + bottom) / 2];
    const scale = Math.max(width, Math.min(this.#closest, fitting));
    const view = this.#view;
    const moved = Math.hypot(x - view.x, y - view.y) * scale > 20 || Math.abs(Math.log(scale / view.scale)) > 0.05;
    if (moved) this.#view = { x, y, scale };
  }

  #drawSoon() {
    this.#frame ??= requestAnimationFrame(() => {
      this.#frame = null;
      if (this.#element?.clientWidth) this.#draw(this.#element.clientWidth, this.#element.clientHeight);
    });
  }

  #draw(width, height) {
    if (this.#following) this.#fit(width, height);
    const control = (label, content, onclick) =>
      h("button", { type: "button", "aria-label": label, title: label, onclick }, content);
    const follow = () => ((this.#following = true), this.#drawSoon());
    render(this.#element, [
      h("canvas", { mount: (canvas) => (this.#canvas = canvas) }),
      this.#placed(width, height),
      h(
        "div.controls",
        control("Zoom in", "+", () => this.#zoom(2)),
        control("Zoom out", "−", () => this.#zoom(0.5)),
        control("Show all", icon("fit"), follow),
      ),
      h("small", "Shorelines: GSHHG. Not for navigation."),
    ]);
    const rings = (this.#view.scale > FINE_FROM && this.#rings("high")) || this.#rings("low") || [];
    const state = JSON.stringify([this.#view, width, height, rings.length, document.documentElement.dataset.theme]);
    if (state !== this.#painted) this.#paint(rings, width, height);
    this.#painted = state;
  }

  #rings(detail) {
    const shore = (shores[detail] ??= {
      loading: loadRings(detail).then(
        (rings) => (shore.rings = rings),
        () => delete shores[detail],
      ),
    });
    if (!shore.rings) shore.loading.then(() => shore.rings && this.#drawSoon());
    return shore.rings;
  }

  #placed(width, height) {
    const { x, y, scale } = this.#view;
    const labelled = [];
    return this.#marks.map((mark, n) => {
      const left = width / 2 + (((worldX(mark.lon) - x + 1.5) % 1) - 0.5) * scale;
      const top = height / 2 + (worldY(mark.lat) - y) * scale;
      if (left < 0 || left > width || top < 0 || top > height) return null;
      const length = 30 + mark.label.length * LABEL.letter;
      const flipped = left + length > width - 50 && left > length;
      const [from, to] = flipped ? [left - length, left] : [left, left + length];
      const clear = labelled.every(
        (other) => other.to < from || to < other.from || Math.abs(other.top - top) > LABEL.height,
      );
      const named = clear && (mark.tone === "critical" || labelled.length < MOST_LABELS);
      if (named) labelled.push({ from, to, top });
      const style = { left: `${left}px`, top: `${top}px`, "z-index": this.#marks.length - n };
      const shape =
        mark.course == null
          ? h("circle", { r: 5.5 })
          : h("path", { d: "M0-11L7 9 0 5-7 9z", transform: `rotate(${mark.course})` });
      const classes = [
        mark.tone,
        mark.stale && "stale",
        mark.urgent && "urgent",
        named && "named",
        flipped && "flipped",
      ]
        .filter(Boolean)
        .join(" ");
      return h(
        "a.mark",
        { key: mark.id, href: mark.href, style, class: classes, tabindex: -1 },
        h("svg", { viewBox: "-13 -13 26 26" }, shape),
        h("span", mark.label),
      );
    });
  }

  #paint(rings, width, height) {
    const { x, y, scale } = this.#view;
    const colour = (name) => getComputedStyle(this.#element).getPropertyValue(name);
    const pen = Object.assign(this.#canvas, {
      width: width * devicePixelRatio,
      height: height * devicePixelRatio,
    }).getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const [west, north] = [x - width / 2 / scale, y - height / 2 / scale];
    const [land, coast] = [new Path2D(), new Path2D()];
    for (const shift of [-1, 0, 1]) {
      for (const { points, left, right, top, bottom } of rings) {
        const outside =
          right + shift < west || left + shift > west + width / scale || bottom < north || top > north + height / scale;
        if (!outside && (right - left + bottom - top) * scale > 4)
          trace(points, west - shift, north, scale, land, coast);
      }
    }
    Object.assign(pen, {
      fillStyle: colour("--land"),
      strokeStyle: colour("--coast"),
      lineWidth: 0.8,
      lineJoin: "round",
    });
    pen.fill(land, "evenodd");
    pen.stroke(coast);
    Object.assign(pen, {
      fillStyle: colour("--soft"),
      strokeStyle: colour("--grid"),
      font: "10px system-ui, sans-serif",
    });
    const step = GRID_STEPS.findLast((one) => (one / 360) * scale > 110) ?? GRID_STEPS[0];
    const named = (value, sides) =>
      `${+Math.abs(value).toFixed(2)}°${Math.abs(value) < 1e-6 ? "" : sides[+(value < 0)]}`;
    pen.beginPath();
    for (
      let lon = Math.ceil((west * 360 - 180) / step) * step, at;
      (at = (worldX(lon) - west) * scale) < width;
      lon += step
    ) {
      pen.rect(at, 0, 0, height);
      pen.fillText(named(((lon + 540) % 360) - 180, "EW"), at + 4, 13);
    }
    for (
      let lat = Math.ceil(latitude(north + height / scale) / step) * step;
      lat < Math.min(85, latitude(north));
      lat += step
    ) {
      const at = (worldY(lat) - north) * scale;
      pen.rect(0, at, width, 0);
      if (at > 32) pen.fillText(named(lat, "NS"), 5, at - 4);
    }
    pen.stroke();
  }
}

function trace(points, west, north, scale, land, coast) {
  let lastX, lastY;
  for (let n = 0; n < points.length; n += 2) {
    const [x, y] = [(points[n] - west) * scale, (points[n + 1] - north) * scale];
    // The data cuts land along the date line and, in Antarctica, along Greenwich. A cut is no coast.
    const onCut = (points[n] * 2) % 1 === 0;
    if (n && !onCut && Math.abs(x - lastX) + Math.abs(y - lastY) < 2 && n < points.length - 2) continue;
    n ? land.lineTo(x, y) : land.moveTo(x, y);
    n && !(onCut && points[n - 2] === points[n]) ? coast.lineTo(x, y) : coast.moveTo(x, y);
    [lastX, lastY] = [x, y];
  }
}
