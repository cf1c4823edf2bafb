// Signing in, and the link that sets a password.

import { app, request } from "../api.js";
import { h } from "../dom.js";
import { field, form } from "../parts.js";

const REFUSALS = { Forbidden: "You signed in with your provider, but have been given no role here." };

const post = (path, body) => request(`/auth/${path}`, { method: "POST", body });
const panel = (title, ...content) =>
  h(
    "div.panel",
    h("div.brand", h("img", { src: "/static/icon.svg", alt: "" }), "Keelwatch"),
    h("h1", title),
    ...content,
  );

export function signIn({ refused }, expired) {
  let ways;
  const submit = async (given) => (await post("sign-in", given), app.open());
  return {
    title: expired ? "SIGNED OUT" : "Sign in",
    layout: "entry",
    load: async () => (ways = await (await request("/auth/ways")).json()),
    view: () =>
      panel(
        "Sign in",
        expired &&
          h("p.notice", { role: "alert" }, "Your session has ended. No alarms are shown until you sign in again."),
        refused &&
          h(
            "p.notice",
            { role: "alert" },
            Object.hasOwn(REFUSALS, refused) ? REFUSALS[refused] : "Single sign-on failed. Try again.",
          ),
        form(
          submit,
          field("Name", "name", {
            required: true,
            autocomplete: "username",
            autocapitalize: "none",
            mount: (input) => input.focus(),
          }),
          field("Password", "password", { type: "password", required: true, autocomplete: "current-password" }),
          h("button.primary", "Sign in"),
        ),
        ways.single_sign_on && h("a.button", { href: "/auth/oidc" }, `Sign in with ${ways.single_sign_on}`),
      ),
  };
}

export function welcome({ key = "" }) {
  let invited, refusal;
  const submit = async ({ name, password, again }) => {
    if (password !== again) throw new Error("The two passwords differ.");
    await post("welcome", { key, name, password });
    if (app.me) return location.replace("/");
    location.replace("#/");
  };
  const secret = (label, name) =>
    field(label, name, { type: "password", required: true, minlength: 12, autocomplete: "new-password" });
  return {
    title: "Welcome",
    layout: "entry",
    still: true,
    load: () =>
      post("link", { key }).then(
        async (reply) => (invited = await reply.json()),
        (error) => (refusal = error.message),
      ),
    view: () =>
      refusal
        ? panel("This link does not work", h("p.notice", refusal), h("a.button", { href: "#/" }, "Sign in"))
        : panel(
            invited.name ? "Choose your password" : "Make the first administrator",
            form(
              submit,
              field("Name", "name", {
                required: true,
                autocomplete: "username",
                autocapitalize: "none",
                value: invited.name,
                readonly: Boolean(invited.name),
              }),
              secret("Password, of 12 characters or more", "password"),
              secret("The same again", "again"),
              h("button.primary", "Continue"),
            ),
          ),
  };
}
