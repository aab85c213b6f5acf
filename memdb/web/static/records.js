// The lists of facts, lessons, skills and other records.

import { keyOf, recordRow } from "./actions.js";
import { getRecords } from "./api.js";
import { counted, day, disclosure, empty, h, load, minute, pagedList, prose, searchBox, tag } from "./dom.js";
import { link } from "./route.js";

const PAGE = 25;

export function nothingHere(place, what, how) {
  return empty(`No ${what} here`, "They are stored by ", h("code", how), ".", !place.collections.length && " If you are looking for a user's, choose the user first.");
}

export const json = (title, value) =>
  value != null && Object.keys(value).length > 0 && disclosure(title, () => h("pre.json", JSON.stringify(value, null, 2)));

const expiry = (item) => item.expires_at && h("span", "expires ", minute(item.expires_at));

// Newest first, or the best matches of what is typed. `extend` adds to a page of items before they are drawn.
function listing(place, { what, how, draw, where, beside, extend = (items) => items }) {
  if (!place.collection) return nothingHere(place, what, how);
  const collection = place.collection.label, results = h(".results");
  const row = (item) => recordRow("li", place, collection, item, draw);
  const show = (query) => load(results, () => {
    const fetchPage = async (after) => {
      const page = query
        ? { items: (await place.call("search", { collection, query, where, k: PAGE })).hits.map((hit) => hit.item) }
        : await place.call("list", { collection, where, after, limit: PAGE, order_by: "-created_at" });
      return { ...page, items: await extend(page.items) };
    };
    return pagedList("ul.records.card", fetchPage, row, query ? empty("Nothing matches", "Try other words.") : nothingHere(place, what, how));
  });
  show("");
  return [h(".toolbar", searchBox(`Search ${what}`, show), beside), results];
}

function record(buttons, body, details, disclosures) {
  return [h(".body", body, h(".meta", details), disclosures), buttons];
}

export function facts(place) {
  const draw = (fact, buttons) => record(buttons,
    prose(fact.text, ".lead"),
    [
      fact.pinned && tag("Pinned", "accent"),
      fact.topic && tag(fact.topic),
      h("span", "since ", day(fact.created_at)),
      fact.entities?.length > 0 && h("span", `about ${fact.entities.join(", ")}`),
      expiry(fact),
    ],
    [
      disclosure("History", () => history(place, fact)),
      fact.sources.length > 0 && disclosure(counted(fact.sources.length, "source"), () => sourceMessages(place, fact)),
      json("Metadata", fact.metadata),
    ]);
  return listing(place, { what: "facts", how: "facts().remember(…)", draw });
}

async function history(place, { key }) {
  const { items } = await place.call("facts/history", { name: place.collection.name, key });
  if (items.length < 2) return h("p.soft", "It has replaced no earlier fact.");
  return h("ol.timeline", items.reverse().map((fact) => h(fact.replaced_at ? "li.past" : "li",
    prose(fact.text),
    h(".meta", h("span", day(fact.created_at), " to ", fact.replaced_at ? day(fact.replaced_at) : "now")))));
}

// A fact keeps only its sources' keys, which may be in any of the scope's conversations.
async function sourceMessages(place, fact) {
  const rows = [];
  for (const { name } of place.collections.filter((each) => each.kind === "messages")) {
    for (const message of (await getRecords(place, `messages/${name}`, fact.sources)).filter(Boolean)) {
      const href = link({ scope: place.scope, view: "sessions", name: `messages/${name}`, open: message.session });
      const said = [h("span", message.speaker ?? message.role), h("a", { href }, message.session), minute(message.created_at)];
      rows.push(h("li", prose(message.text), h(".meta", said)));
    }
  }
  return rows.length ? h("ul.quotes", rows) : h("p.soft", "Those messages are not stored any more.");
}

export function lessons(place) {
  const all = place.open === "all", usages = new Map(), collection = place.collection?.label;
  const choice = (open, title) =>
    h("a", { href: link({ scope: place.scope, view: place.view, name: place.name, open }), "aria-current": place.open === open && "true" }, title);
  const extend = async (items) => {
    // Without the counts, as when one has just been deleted, the list is still of use.
    const found = await place.call("usage", { collection, keys: items.map(keyOf) }).catch(() => ({ items: [] }));
    found.items.forEach((usage, at) => usages.set(keyOf(items[at]), usage));
    return items;
  };
  const outcome = ({ exp_type: type }) => tag(type === "insight" ? "lesson" : type, { success: "good", failure: "bad", insight: "accent" }[type]);
  const drawnFrom = async (keys) => {
    const found = (await getRecords(place, collection, keys.map(String))).filter(Boolean);
    const rows = found.map((each) => h("li", prose(each.req), prose(each.resp, ".soft"), h(".meta", outcome(each), day(each.created_at))));
    return rows.length ? h("ul.quotes", rows) : h("p.soft", "Those experiences are not stored any more.");
  };
  const draw = (item, buttons) => {
    const usage = usages.get(keyOf(item)), { sources, ...metadata } = item.metadata, listed = Array.isArray(sources);
    return record(buttons,
      [prose(item.req, ".lead"), prose(item.resp)],
      [
        all && outcome(item),
        item.tag ? tag(item.tag) : null,
        usage?.helped > 0 && tag(`helped ${counted(usage.helped, "time")}`, "good"),
        usage?.failed > 0 && tag(`failed ${counted(usage.failed, "time")}`, "bad"),
        item.metric?.score && h("span", `score ${item.metric.score.val}`),
        day(item.created_at),
        expiry(item),
      ],
      [listed && disclosure(counted(sources.length, "source"), () => drawnFrom(sources)), json("Metadata", listed ? metadata : item.metadata)]);
  };
  return listing(place, {
    ...(all ? { what: "experiences", how: "experiences().add(…)" } : { what: "lessons", how: "memdb learn", where: { exp_type: "insight" } }),
    beside: h("nav.segments", { "aria-label": "Which experiences" }, choice(null, "Lessons"), choice("all", "All experiences")),
    draw,
    extend,
  });
}

export function skills(place) {
  const draw = (skill, buttons) => record(buttons,
    [prose(skill.name, ".lead.mono"), prose(skill.desc)],
    [skill.entrypoint && h("code", skill.entrypoint), day(skill.created_at), expiry(skill)],
    [json("Parameters", skill.parameters), json("Metadata", skill.metadata)]);
  return listing(place, { what: "skills", how: "skills().add(…)", draw });
}

export function others(place) {
  const draw = (item, buttons) => record(buttons,
    prose(item.text ?? `${item.instruction}\n${item.content}`),
    [h("code", item.key), day(item.created_at), expiry(item)],
    json("Metadata", item.metadata));
  return listing(place, { what: "records", how: "texts().add(…)", draw });
}
