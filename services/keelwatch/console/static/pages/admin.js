// People, ships and API tokens.

import { app, get, send, sitePath } from "../api.js";
import { h } from "../dom.js";
import {
  ask,
  button,
  card,
  chip,
  choice,
  empty,
  field,
  heading,
  readScopePicker,
  row,
  say,
  table,
  tell,
} from "../parts.js";
import { capital, moment, span } from "../words.js";
import { listFleets, renderFleetField, renderFleetPicker, renderFleetScope } from "./fleet_picker.js";

const ROLES = [
  ["operator", "Operator: sees and acts"],
  ["auditor", "Auditor: only reads"],
  ["admin", "Admin: also manages"],
];
const LINK = "Hand this link over in private. It works once, within 24 hours.";

const small = (label, work) => button(label, work, { class: "small" });
const confirmed = (title, text, verb, work) => ask(title, h("p", text), verb, work);

function showOnce(title, text, { secret }) {
  const copy = button("Copy", async () => {
    await navigator.clipboard.writeText(secret);
    say("Copied to the clipboard.", "good");
  });
  tell(
    title,
    h("p", text),
    h(
      "div.tools.one-line",
      h("input", { readonly: true, value: secret, "aria-label": title, onfocus: ({ target }) => target.select() }),
      copy,
    ),
  );
}

function askRights(title, verb, fleets, known, more, submit) {
  const fields = [
    field("Name", "name", { required: true, value: known.name, readonly: Boolean(known.name), autocomplete: "off" }),
    choice("Role", "role", ROLES, known.role),
    !app.me.aboard && renderFleetPicker(fleets, known.name ? known.fleets : app.me.fleets),
    more,
  ];
  ask(title, fields, verb, ({ fleet, all_fleet, ...given }, formElement) =>
    submit({ ...given, fleets: app.me.aboard ? null : readScopePicker(formElement, "fleet") }),
  );
}

function people(accounts, fleets) {
  const add = () =>
    askRights("Add a person", "Add", fleets, {}, null, async (rights) =>
      showOnce("Their link", LINK, await send("POST", "accounts", rights)),
    );
  const line = (one) => {
    const named = { name: one.name };
    const tools = [
      small("Change", () =>
        askRights("Change an account", "Change", fleets, one, null, (rights) => send("PUT", "accounts", rights)),
      ),
      small("Reset password", () =>
        confirmed("Reset a password", `${one.name} is signed out, and needs a new link.`, "Reset", async () =>
          showOnce("Their link", LINK, await send("POST", "accounts/reset", null, named)),
        ),
      ),
      small("Remove", () =>
        confirmed(
          "Remove an account",
          `${one.name} can no longer sign in. What they did stays on record.`,
          "Remove",
          () => send("DELETE", "accounts", null, named),
        ),
      ),
    ];
    return row(
      { key: one.name },
      [h("b", one.name), " ", !one.has_password && chip("info", "No password yet")],
      capital(one.role),
      renderFleetScope(fleets, one.fleets),
      h("div.tools.end", one.name === app.me.name ? h("span.soft", "You") : tools),
    );
  };
  return card(
    "People",
    small("Add a person", add),
    accounts.length ? table(["Name", "Role", "Fleets", ""], accounts.map(line)) : empty("There is no local account."),
  );
}

function ships(sites, fleets) {
  const names = (site = {}) => [
    field("Name", "name", { required: true, value: site.name }),
    renderFleetField(fleets, site.fleet),
  ];
  const invite = async (id, given) =>
    showOnce(
      "Her invitation",
      "Save this aboard, as the file that uplink.token_file names. It works once, within 7 days.",
      await send("POST", sitePath(id, "/invitation"), given),
    );
  const add = () =>
    ask(
      "Invite a ship",
      [field("Short id, such as aurora", "id", { required: true, pattern: "[A-Za-z0-9][A-Za-z0-9._\\-]*" }), names()],
      "Invite",
      ({ id, ...given }) => {
        if (sites.some((site) => site.id === id.toLowerCase())) throw new Error("A ship has that id already.");
        return invite(id, given);
      },
    );
  const line = (site) => {
    const tools = [
      small("Change", () =>
        ask("Change a ship", names(site), "Change", (given) => send("PUT", sitePath(site.id), given)),
      ),
      small("Invite again", () =>
        confirmed(
          "Invite again",
          `Whoever uses the invitation takes the place of ${site.name}'s present computer.`,
          "Invite",
          () => invite(site.id, {}),
        ),
      ),
      site.state !== "revoked" &&
        small("Revoke", () =>
          ask(
            `Revoke ${site.name}`,
            [h("p.notice", "Her alarms no longer reach shore."), field("Why", "reason", { required: true })],
            "Revoke",
            (given) => send("POST", sitePath(site.id, "/revocation"), given),
          ),
        ),
    ];
    return row(
      { key: site.id },
      [h("b", site.name), h("small", site.id)],
      site.fleet,
      capital(site.state),
      site.certificate_until && moment(site.certificate_until).slice(0, 10),
      h("div.tools.end", tools),
    );
  };
  return card(
    "Ships",
    small("Invite a ship", add),
    sites.length
      ? table(["Ship", "Fleet", "Link", "Certificate until", ""], sites.map(line))
      : empty("No ship has been invited."),
  );
}

function programs(tokens, fleets) {
  const days = field("Days that it is good for", "days", {
    type: "number",
    min: 1,
    max: 3660,
    value: 365,
    required: true,
  });
  const add = () =>
    askRights("Make an API token", "Make", fleets, { role: "auditor" }, days, async (given) =>
      showOnce(
        "The token",
        "It is shown only this once.",
        await send("POST", "tokens", { ...given, days: +given.days }),
      ),
    );
  const revoke = ({ name }) =>
    confirmed("Revoke a token", `Programs that use ${name} are refused from now on.`, "Revoke", () =>
      send("DELETE", "tokens", null, { name }),
    );
  const line = (one) =>
    row(
      { key: one.name },
      h("b", one.name),
      capital(one.role),
      renderFleetScope(fleets, one.fleets),
      one.until && moment(one.until).slice(0, 10),
      h(
        "div.tools.end",
        small("Revoke", () => revoke(one)),
      ),
    );
  const tools = [h("a", { href: "/api/v1/openapi.json" }, "OpenAPI"), small("Make a token", add)];
  return card(
    "API tokens",
    tools,
    tokens.length ? table(["Name", "Role", "Fleets", "Until", ""], tokens.map(line)) : empty("No program has a token."),
  );
}

function alerts(destinations) {
  const line = ({ name, way, severity, escalated_only, waiting, oldest_s }) =>
    row(
      { key: name },
      h("b", name),
      way,
      `${capital(severity)} and above${escalated_only ? ", if unanswered" : ""}`,
      waiting
        ? chip(oldest_s > 30 ? "critical" : "", `${waiting} waiting, for ${span(oldest_s)}`)
        : chip("good", "None waiting"),
    );
  const none = empty("No alert goes out. Webhooks and e-mail are set up in the settings file.");
  return card(
    "Alerts",
    null,
    destinations.length ? table(["Name", "By", "Sends", "Outbox"], destinations.map(line)) : none,
  );
}

export default function admin() {
  let accounts, tokens, sites, destinations;
  return {
    title: "Admin",
    load: async () =>
      ([accounts, tokens, sites, destinations] = await Promise.all(
        ["accounts", "tokens", "sites", "alerts"].map((path) => get(path)),
      )),
    view() {
      const fleets = listFleets(sites, [app.me, ...accounts, ...tokens]);
      return [
        heading("Admin", "Each change is a signed record with your name."),
        people(accounts, fleets),
        programs(tokens, fleets),
        alerts(destinations),
        !app.me.aboard && ships(sites, fleets),
      ];
    },
  };
}
