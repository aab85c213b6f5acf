// "Why did my agent say that?": a recall, with each candidate's signals and the reason why it is in or out.

import { kindOf, nounOf, recordRow } from "./actions.js";
import { button, counted, day, empty, h, load, pagedList, prose, tag, toast } from "./dom.js";
import { link } from "./route.js";

const PAGE = 8;
// The question stays while the reader looks at another view. It is kept out of the address, and so of the history.
let last = { scope: null };
addEventListener("signedout", () => (last = { scope: null }));

export function ask(place) {
  const scope = JSON.stringify(place.scope), results = h(".results");
  if (last.scope !== scope) last = { scope, query: "", session: "", budget: 1000 };
  const query = h("input", { value: last.query, required: true, "aria-label": "Question", placeholder: "Ask what the user asked", autocomplete: "off", dir: "auto" });
  const session = h("input", { value: last.session, placeholder: "none", autocomplete: "off" });
  const budget = h("input", { type: "number", value: last.budget, min: 1, max: 100000, required: true });
  const run = () => load(results, async () => {
    const asked = { query: last.query, session: last.session || null, max_tokens: last.budget, explain: true };
    return explained(place, await place.call("recall", asked), run);
  });
  const onsubmit = (event) => {
    event.preventDefault();
    last = { scope, query: query.value, session: session.value, budget: Number(budget.value) };
    run();
  };
  if (last.query) run();
  else results.append(empty("Why did the agent say that?", "Ask the question that it was asked. You get the text that goes in its prompt, how each memory was scored, and what was left out."));
  return [
    h("form.ask", { onsubmit }, h(".question", query, h("button.primary", "Recall")),
      h(".options", h("label", "In session", session), h("label", "Budget in tokens", budget))),
    results,
  ];
}

async function explained(place, { text, hits, left_out: leftOut }, changed) {
  // One scale for all, so that bars can be compared between hits.
  const longest = [...hits, ...leftOut].flatMap((hit) => Object.values(hit.signals)).reduce((most, part) => Math.max(most, Math.abs(part)), 0);
  const row = (hit) => recordRow("li", place, hit.collection, hit.item, (_, buttons) => drawHit(place, hit, longest, buttons), changed);
  const inPages = (all) => pagedList("ol.hits.card", (after) => {
    const end = (after ?? 0) + PAGE;
    return { items: all.slice(after ?? 0, end), after: end < all.length ? end : null };
  }, row, h("p.soft", "None."));
  const copy = button(".quiet", "Copy", () => navigator.clipboard.writeText(text).then(() => toast("Copied.")));
  return h(".explained",
    h("section.recalled",
      h("header", h("h2", "What the agent is given"), text && navigator.clipboard ? copy : null),
      text ? h("pre.card", { tabindex: 0 }, text.split(/(?<=\n)/).map((line) => h(line.startsWith("## ") ? "b" : "span", line))) : h("p.card.soft", "Nothing. No memory is related to this question, or none fits the budget.")),
    h("div",
      h("section.included", h("header", h("h2", "In the text"), h("span.soft", counted(hits.length, "hit"))), await inPages(hits)),
      h("section.left-out", h("header", h("h2", "Left out"), h("span.soft", counted(leftOut.length, "candidate"))), await inPages(leftOut))));
}

function drawHit(place, hit, longest, buttons) {
  const kind = kindOf(hit.collection), { item } = hit;
  const signals = Object.entries(hit.signals).filter(([, part]) => Math.abs(part) >= 0.005).sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
  const open = item.session ?? item.source;
  const href = link({ scope: place.scope, view: kind === "messages" ? "sessions" : "documents", name: hit.collection, open });
  return [
    h(".meta", tag(item.exp_type === "insight" ? "lesson" : nounOf(kind), kind), item.pinned && tag("Pinned", "accent"),
      open != null && h("a", { href }, open), item.created_at && day(item.created_at), hit.score !== 0 && h("b.score", { title: "Its score" }, hit.score.toFixed(2))),
    prose(hit.text),
    h("dl.signals", signals.map(([name, part]) => h(part < 0 ? ".against" : "div",
      h("dt", { title: name }, name.replaceAll("_", " ")),
      h("dd", h("span.bar", { "--share": Math.abs(part) / longest }), part.toFixed(2))))),
    h("footer", h("p.reason", hit.reason), buttons),
  ];
}
