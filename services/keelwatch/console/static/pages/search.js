// A form whose values stand in the page's address, so that a search can be linked to.

import { app, get, pageUrl } from "../api.js";
import { h } from "../dom.js";
import { choice, renderUtcField, valuesOf } from "../parts.js";

const PAGE_SIZE = 50;
const INVALID_QUERY_STATUSES = [400, 404, 422];

export const anyOf = (label, name, options, query) =>
  choice(label, name, [["", "Any"], ...Object.entries(options)], query[name]);
export const siteChoice = (sites, query) =>
  choice("Ship", "site", [["", "All"], ...sites.map(({ id, name }) => [id, name])], query.site);
export const period = (query) => [
  renderUtcField("From", "since", { value: query.since }),
  renderUtcField("Until", "until", { value: query.until }),
];

/** Returns the server's page of results for `query`, or `{ errorMessage }` if the query is invalid. */
export async function fetchResults(path, query) {
  const bounds = { From: query.since, Until: query.until };
  for (const [label, value] of Object.entries(bounds)) {
    if (value && !/^\d{4}-/.test(value)) return { errorMessage: `${label} must be a date with a four-digit year.` };
  }
  if (new Date(query.since) >= new Date(query.until)) return { errorMessage: "From must be earlier than Until." };
  try {
    return await get(path, { ...query, limit: PAGE_SIZE });
  } catch (error) {
    if (INVALID_QUERY_STATUSES.includes(error.status)) return { errorMessage: error.message };
    throw error;
  }
}

export const renderSearchError = (errorMessage) => h("p.notice", { role: "alert" }, errorMessage);

export function searchForm(page, ...fields) {
  const onsubmit = (event) => {
    event.preventDefault();
    const address = pageUrl(page, valuesOf(event.target));
    if (address === location.hash) app.open();
    else location.hash = address;
  };
  return h("form.card.search", { onsubmit, role: "search" }, fields, h("button.primary", "Search"));
}

export const pager = (page, query, next) =>
  (query.cursor || next) &&
  h(
    "div.tools.end",
    query.cursor && h("a.button", { href: pageUrl(page, { ...query, cursor: null }) }, "Newest"),
    next && h("a.button", { href: pageUrl(page, { ...query, cursor: next }) }, "Older"),
  );
