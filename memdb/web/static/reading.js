// Sessions as dialogues, and documents as their passages: a list, with the one that is open beside it.

import { recordRow, removeDocument } from "./actions.js";
import { button, day, empty, h, icon, load, minute, pagedList, prose, searchBox } from "./dom.js";
import { json, nothingHere } from "./records.js";
import { link } from "./route.js";

const PAGE = 50;

// `index(entry, query)` makes the list, and `detail(name)` shows one of its items.
function split(place, what, index, detail) {
  const href = (open) => link({ scope: place.scope, view: place.view, name: place.collection.label, open });
  const list = h(".results"), opened = h(".detail.card"), names = new WeakMap();
  let current = place.open;

  function open(name) {
    current = name;
    for (const each of list.querySelectorAll("a")) each.ariaCurrent = names.get(each) === name ? "true" : null;
    const back = h("a.back", { href: href(null) }, icon("back"), `All ${what}`);
    load(opened, async () => [back, await detail(name)]);
  }

  function entry(name, ...below) {
    if (current == null) open(name);
    // Only the detail is loaded, so that the list keeps its place.
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      history.pushState(null, "", href(name));
      both.classList.add("opened");
      open(name);
    };
    const anchor = h("a", { href: href(name), "aria-current": name === current && "true", onclick }, below);
    names.set(anchor, name);
    return h("li", anchor);
  }

  const show = (query) => load(list, () => index(entry, query));
  const both = h(current == null ? ".split" : ".split.opened", h(".index", searchBox(`Search ${what}`, show), list), opened);
  if (current != null) open(current);
  show("");
  return both;
}

async function matches(place, query) {
  const { hits } = await place.call("search", { collection: place.collection.label, query, k: 20 });
  return { items: hits.map((hit) => ({ ...hit.item, text: hit.excerpt || hit.item.text })) };
}

const title = (name, beside) => h(".title", h("b", { dir: "auto" }, name), beside);
const glimpse = (text) => h("span.glimpse", { dir: "auto" }, text.slice(0, 200));
const noMatch = () => h("p.soft", "Nothing matches.");

export function sessions(place) {
  if (!place.collection?.count) return nothingHere(place, "sessions", "messages().add(…, session=…)");
  const { name, label } = place.collection;
  const index = (entry, query) => pagedList("ul",
    (after) => (query ? matches(place, query) : place.call("messages/sessions", { name, after, limit: PAGE })),
    (message) => entry(message.session, title(message.session, day(message.created_at)), glimpse(message.text)),
    noMatch());
  const draw = (message, buttons) => [
    h(".meta", h("b", message.speaker ?? message.role), minute(message.created_at)),
    h(".bubble", message.text ? prose(message.text) : null, typeof message.payload === "object" && json("Payload", message.payload)),
    buttons,
  ];
  const side = ({ role }) => (role === "user" ? "li.user-turn" : role === "assistant" ? "li" : "li.aside-turn");
  const detail = async (session) => [
    h("header", h("h2", { dir: "auto" }, session)),
    await pagedList("ol.dialogue",
      (after) => place.call("messages/history", { name, session, after, limit: PAGE }),
      (message) => recordRow(side(message), place, label, message, draw),
      empty("This session has no messages", "They have been removed, or have expired."),
      { backwards: true }),
  ];
  return split(place, "sessions", index, detail);
}

export function documents(place) {
  if (!place.collection?.count) return nothingHere(place, "documents", "knowledge().ingest(…)");
  const { name, label: collection } = place.collection;
  const fileName = (source) => source.split("/").at(-1) || source;
  const index = (entry, query) => query
    ? pagedList("ul", () => matches(place, query), (found) => entry(found.source, title(fileName(found.source)), glimpse(found.text)), noMatch())
    : pagedList("ul",
      (after) => place.call("documents/sources", { name, after, limit: PAGE }),
      (source) => entry(source, title(fileName(source)), source !== fileName(source) && glimpse(source)),
      noMatch());
  const draw = (passage, buttons) => [
    h(".body", h(".meta", passage.heading ? h("b", passage.heading) : null, passage.page != null && h("span", `page ${passage.page}`)), prose(passage.text)),
    buttons,
  ];
  const detail = async (source) => [
    h("header", h("h2", { dir: "auto" }, source), place.writable && button(".danger", "Forget document", () => removeDocument(place, source), "trash")),
    await pagedList("ul.records",
      (after) => place.call("list", { collection, where: { source }, after, limit: PAGE }),
      (passage) => recordRow("li", place, collection, passage, draw),
      empty("This document has no passages", "It is empty, or has been removed.")),
  ];
  return split(place, "documents", index, detail);
}
