// False alarms for each camera-day, and the verdicts as a training set.

import { apiUrl, get, pageUrl } from "../api.js";
import { h } from "../dom.js";
import { button, card, choice, download, empty, heading, row, table } from "../parts.js";
import { searchForm, siteChoice } from "./search.js";

const PERIODS = [
  ["7", "7 days"],
  ["30", "30 days"],
  ["90", "90 days"],
  ["365", "1 year"],
];
const REFRESH_INTERVAL_MS = 60_000;
const CHART = { width: 1200, height: 270, left: 56, top: 14, bottom: 28 };
/** One false alarm in a few minutes of watching is no rate. */
const LEAST_DAYS = 1 / 24;

const rateOf = (one) => (one.camera_days >= LEAST_DAYS ? one.false / one.camera_days : null);
const figure = (value) =>
  value == null
    ? "–"
    : Number(value.toPrecision(value < 100 ? 2 : 4)).toLocaleString("en", { maximumFractionDigits: 5 });

export default function trends(query) {
  const days = query.days ?? "30";
  let sites, rates;

  async function load() {
    [sites, rates] = await Promise.all([get("sites"), get("false-alarms", { site: query.site, days })]);
  }

  function view() {
    const total = Object.fromEntries(
      ["camera_days", "real", "false", "unjudged"].map((name) => [
        name,
        rates.days.reduce((sum, day) => sum + day[name], 0),
      ]),
    );
    const tile = (value, label) => h("div.card.tile", h("b", value.toLocaleString("en")), h("span.soft", label));
    const line = (one) =>
      row(
        {},
        h("a", { href: pageUrl("incidents", { site: one.site, verdict: "false" }) }, one.site_name),
        one.sensor,
        one.false,
        one.real,
        figure(one.camera_days),
        h("b", figure(rateOf(one))),
      );
    const save = () =>
      download(
        apiUrl("training-set.zip", { site: query.site, since: `${rates.days[0].day}T00:00:00Z` }),
        "training-set.zip",
      );
    return [
      heading(
        "False alarms",
        "Cameras' alarms as operators judged them, against the time that those cameras watched.",
        button("Download training set", save),
      ),
      searchForm("trends", siteChoice(sites, query), choice("Period", "days", PERIODS, days)),
      h(
        "div.tiles",
        tile(figure(rateOf(total)), "false alarms a camera-day"),
        tile(total.false, "closed as false"),
        tile(total.real, "closed as real"),
        tile(total.unjudged, "without a verdict"),
        tile(figure(total.camera_days), "camera-days watched"),
      ),
      card(
        "False alarms a camera-day",
        null,
        rates.days.some((day) => rateOf(day) != null)
          ? bars(rates.days)
          : empty("A day is charted once its cameras have watched for an hour between them."),
      ),
      card(
        "Cameras with the most false alarms",
        null,
        rates.worst.length
          ? table(["Ship", "Camera", "False", "Real", "Days watched", "False a day"], rates.worst.map(line))
          : empty("No alarm was closed as false in this period."),
      ),
    ];
  }

  return { title: "False alarms", refreshIntervalMs: REFRESH_INTERVAL_MS, load, view };
}

function bars(days) {
  const { width, height, left, top, bottom } = CHART;
  const most = Math.max(...days.map((day) => rateOf(day) ?? 0)) || 1;
  const power = 10 ** Math.floor(Math.log10(most / 4));
  const step = [1, 2, 5, 10].map((one) => one * power).find((one) => one * 4 >= most);
  const steps = Math.ceil(most / step);
  const y = (rate) => height - bottom - (rate / (steps * step)) * (height - top - bottom);
  const pitch = (width - left - 20) / days.length;
  const rule = (_, n) => [
    h("path.rule", { d: `M${left} ${y(n * step)}H${width - 20}` }),
    h("text", { x: left - 8, y: y(n * step) + 4, "text-anchor": "end" }, figure(n * step)),
  ];
  const bar = (day, n) => {
    const [rate, x] = [rateOf(day), left + n * pitch];
    const tall = Math.max(2, y(0) - y(rate));
    return [
      rate != null &&
        h(
          "rect",
          { x: x + pitch * 0.15, y: y(0) - tall, width: pitch * 0.7, height: tall, rx: 2 },
          h("title", `${day.day}: ${day.false} false in ${figure(day.camera_days)} camera-days`),
        ),
      (days.length - 1 - n) % Math.ceil(days.length / 10) === 0 &&
        h("text", { x: x + pitch / 2, y: height - 8, "text-anchor": "middle" }, day.day.slice(5)),
    ];
  };
  return h(
    "svg.bars",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "False alarms a camera-day, by day" },
    Array.from({ length: steps + 1 }, rule),
    days.map(bar),
  );
}
