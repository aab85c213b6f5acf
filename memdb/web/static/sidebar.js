// Finding a user among the scopes.

import { call } from "./api.js";
import { h, load, pagedList, searchBox } from "./dom.js";
import { currentRoute, link } from "./route.js";

export function sidebar(rights) {
  const results = h(".results"), scopeOf = new WeakMap();
  let containing = "";

  // A link keeps the view, so that one can look at the same thing for one user after another.
  function point(anchor, route) {
    const scope = scopeOf.get(anchor);
    anchor.href = link({ scope, view: scope.length ? route.view : null });
    anchor.ariaCurrent = JSON.stringify(scope) === JSON.stringify(route.scope) ? "true" : null;
    return anchor;
  }

  function entry(scope, name = scope.at(-1)) {
    const hue = [...name].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 360, 0);
    const anchor = h("a.user",
      h("span.avatar", { "--hue": hue, "aria-hidden": "true" }, scope.length ? [...name][0].toUpperCase() : "∗"),
      h("span.names", h("span", { dir: "auto" }, name), scope.length > 1 && h("small", scope.slice(0, -1).join(" / "))));
    scopeOf.set(anchor, scope);
    return point(anchor, currentRoute());
  }

  function reload() {
    const none = h("p.soft", containing ? "No user has that in their name." : "There are no users below this yet.");
    const fetchPage = (after) => call("scopes", { containing, after, limit: 50 });
    return load(results, () => pagedList("ul", fetchPage, (scope) => h("li", entry(scope)), none));
  }

  function onkeydown(event) {
    const stops = [search.querySelector("input"), ...results.querySelectorAll("a")];
    const at = stops.indexOf(event.target), step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Enter" && at === 0) {
      containing = event.target.value.trim();
      reload().then(() => results.querySelector("a")?.click());
    } else if (step && at >= 0) {
      event.preventDefault();
      stops[at + step]?.focus();
    }
  }

  const search = searchBox("Find a user", (text) => text !== containing && ((containing = text), reload()), "find");
  search.append(h("kbd", { "aria-hidden": "true" }, "/"));
  const element = h("nav.users", { "aria-label": "Users", onkeydown }, search, entry([], rights.scope.at(-1) ?? "All memory"), results);
  reload();
  return { element, reload, mark: (route) => element.querySelectorAll("a").forEach((anchor) => point(anchor, route)) };
}
