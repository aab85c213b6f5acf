// Signing in, and the frame around each view.

import { eraseScope, exportScope } from "./actions.js";
import { call, signOut, token } from "./api.js";
import { ask } from "./ask.js";
import { button, fill, focusOn, h, load, number, tag } from "./dom.js";
import { overview } from "./overview.js";
import { documents, sessions } from "./reading.js";
import { facts, lessons, others, skills } from "./records.js";
import { currentRoute, link } from "./route.js";
import { sidebar } from "./sidebar.js";

const VIEWS = {
  overview: { title: "Overview", show: overview },
  ask: { title: "Ask", show: ask },
  sessions: { title: "Sessions", show: sessions, kind: "messages", uncounted: true },
  facts: { title: "Facts", show: facts, kind: "facts" },
  lessons: { title: "Lessons", show: lessons, kind: "experiences", uncounted: true },
  skills: { title: "Skills", show: skills, kind: "skills" },
  documents: { title: "Documents", show: documents, kind: "knowledge", uncounted: true },
  other: { title: "Other", show: others, kind: null },
};
const OWN_VIEW = new Set(Object.values(VIEWS).map((view) => view.kind));
const root = document.getElementById("root");
let frame = null;

const labelOf = (collection) => `${collection.kind}/${collection.name}`;
const shownBy = (view, collections) =>
  collections.filter(({ kind }) => (view.kind === null ? !OWN_VIEW.has(kind) : kind === view.kind));
const brand = () => h("span.brand", h("img", { src: "static/icon.svg", alt: "" }), "memdb");

function signIn(reason) {
  frame = root.ariaBusy = null;
  document.title = "Sign in · memdb";
  document.querySelector("dialog")?.remove();
  const input = h("input", { type: "password", id: "token", required: true, autocomplete: "off" });
  const onsubmit = (event) => {
    event.preventDefault();
    token.set(input.value.trim());
    start();
  };
  const form = h("form.card", { onsubmit },
    brand(),
    h("h1", "See what your agent remembers"),
    h("label", { for: "token" }, "Token"),
    input,
    reason && h("p.problem", { role: "alert" }, reason),
    h("button.primary", "Sign in"),
    h("p.soft", "Open the address that ", h("code", "memdb web"), " printed, or get a token from ", h("code", "memdb token create"), "."));
  fill(root, h("main.sign-in", form));
  input.focus();
}

async function start() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given) {
    token.set(given);
    history.replaceState(null, "", link(currentRoute()));
  }
  if (!token.get()) return signIn();
  let rights;
  try {
    rights = await call("token");
  } catch (error) {
    return signIn(error.message);
  }
  const main = h("main"), users = sidebar(rights);
  const footer = h("footer", rights.read_only && tag("Read-only"), button(".quiet", "Sign out", () => signOut()));
  const menu = button(".quiet.menu", "Users", () => showMenu(!root.classList.contains("menu-open")), "menu");
  const skip = button(".skip", "Skip to the content", () => focusOn(main));
  frame = { rights, main, users, menu };
  root.ariaBusy = null;
  fill(root, skip, h("aside", h("header", brand(), menu), users.element, footer), main);
  show();
}

function showMenu(open) {
  root.classList.toggle("menu-open", open);
  frame.menu.ariaExpanded = String(open);
}

async function show() {
  const { rights, main, users } = frame, route = currentRoute();
  const view = Object.hasOwn(VIEWS, route.view) ? VIEWS[route.view] : VIEWS.overview;
  const names = [...rights.scope, ...route.scope];
  // What a view works with. Its `call` is bound to this scope, whatever the reader has moved on to since.
  const place = {
    ...route,
    names,
    title: names.at(-1) ?? "All memory",
    writable: !rights.read_only,
    call: (path, body) => call(path, { scope: route.scope, ...body }),
    reload: show,
    relist: users.reload,
    recount: async () => {
      const { items } = await place.call("collections");
      fill(place.tabs, tabs(place, view, items));
    },
  };
  document.title = `${view.title} · memdb`;
  showMenu(false);
  users.mark(route);
  const focused = main.contains(document.activeElement) && (document.activeElement.getAttribute("href") ?? "");
  // What is shown is about to go, and may be another user's.
  main.inert = true;
  await load(main, async () => {
    place.collections = (await place.call("collections")).items;
    const shown = shownBy(view, place.collections);
    const chosen = shown.find((each) => labelOf(each) === route.name) ?? shown.find((each) => each.name === "default") ?? shown[0];
    place.collection = chosen && { ...chosen, label: labelOf(chosen) };
    place.tabs = h("nav.tabs", { "aria-label": "Views" }, tabs(place, view, place.collections));
    return [heading(place, rights), place.tabs, h("section.view", { "aria-label": view.title }, chooser(place, shown), view.show(place))];
  });
  main.inert = false;
  main.querySelector(".tabs [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
  if (focused === false) return;
  const same = [...main.querySelectorAll("a")].find((each) => each.getAttribute("href") === focused);
  if (same) same.focus();
  else focusOn(main.querySelector(".view"), { preventScroll: true });
}

function heading(place, rights) {
  const above = place.scope.map((_, depth) => place.scope.slice(0, depth));
  const crumbs = above.map((scope) => h("a", { href: link({ scope }), dir: "auto" }, scope.at(-1) ?? rights.scope.at(-1) ?? "All memory"));
  return h("header.heading",
    h("div", h("nav.crumbs", { "aria-label": "Scopes above" }, crumbs), h("h1", { dir: "auto" }, place.title)),
    h(".buttons",
      button("", "Export", () => exportScope(place), "download"),
      place.writable && place.names.length > 0 && button(".danger", "Erase", () => eraseScope(place), "trash")));
}

function tabs(place, current, collections) {
  return Object.entries(VIEWS).map(([name, view]) => {
    const shown = shownBy(view, collections), count = shown.reduce((sum, each) => sum + each.count, 0);
    if (view.kind === null && !shown.length) return null;
    const attributes = { href: link({ scope: place.scope, view: name }), "aria-current": view === current && "page" };
    return h("a", attributes, view.title, count > 0 && !view.uncounted && h("span.count", number(count)));
  });
}

function chooser(place, shown) {
  if (shown.length < 2 && !(shown.length && place.view === "other")) return null;
  return h("nav.segments", { "aria-label": "Collections" }, shown.map(labelOf).map((name) =>
    h("a", { href: link({ scope: place.scope, view: place.view, name }), "aria-current": name === place.collection.label && "true" }, name)));
}

addEventListener("hashchange", () => (frame && !new URLSearchParams(location.hash.slice(1)).has("token") ? show() : start()));
addEventListener("signedout", (event) => signIn(event.detail));
addEventListener("click", (event) => frame && event.target.closest("aside a") && showMenu(false));
addEventListener("keydown", (event) => {
  if (!frame || event.key !== "/" || event.ctrlKey || event.metaKey || event.target.closest("input, textarea, dialog")) return;
  event.preventDefault();
  showMenu(true);
  document.getElementById("find").focus();
});
start();
