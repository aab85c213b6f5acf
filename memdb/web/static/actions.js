// Correcting, pinning, forgetting, exporting and erasing. Whatever destroys something shows first what would go.

import { getRecords, post } from "./api.js";
import { button, counted, fill, focusOn, h, prose, tag, toast } from "./dom.js";
import { link } from "./route.js";

const FIELDS = { text: "Text", req: "Request", resp: "Answer", desc: "Description" };
const NOUNS = { messages: "message", facts: "fact", experiences: "experience", skills: "skill", knowledge: "passage", texts: "text" };
const PREVIEWED = 50;

export const kindOf = (label) => label.split("/")[0];
export const nounOf = (kind) => NOUNS[kind] ?? (kind === "search_space" ? "node" : "record");
export const keyOf = (item) => item.uuid ?? item.key ?? item.name;
const textOf = (item) => item.text ?? item.desc ?? [item.req ?? item.instruction, item.resp ?? item.content].join("\n");

// Gives what `submit` returns, or undefined if it is cancelled. A failure is shown in the dialog, which stays open.
function dialog(title, content, verb, submit, { danger = false } = {}) {
  return new Promise((resolve) => {
    let result;
    const problem = h("p.problem", { role: "alert" }), confirm = h(danger ? "button.primary.danger" : "button.primary", verb);
    const onsubmit = async (event) => {
      event.preventDefault();
      if (confirm.ariaBusy) return;
      confirm.ariaBusy = "true";
      try {
        result = await submit();
        element.close();
      } catch (error) {
        fill(problem, error.message);
      }
      confirm.ariaBusy = null;
    };
    const onclose = () => {
      element.remove();
      resolve(result);
    };
    const cancel = button("", "Cancel", () => element.close());
    const form = h("form", { onsubmit }, h("h2", { id: "asking" }, title), content, problem, h(".buttons", cancel, confirm));
    const element = h("dialog", { "aria-labelledby": "asking", onclose }, form);
    document.body.append(element);
    element.showModal();
    (form.querySelector(".field textarea, .field input") ?? cancel).focus();
  });
}

async function correct(place, collection, key) {
  // What is on the screen may be old by now.
  const [item] = await getRecords(place, collection, [key]);
  if (!item) throw new Error("It is not stored any more, or is a past fact.");
  const inputs = Object.keys(FIELDS).filter((field) => field in item)
    .map((field) => h("textarea", { name: field, rows: 4, dir: "auto" }, item[field]));
  const submit = () => place.call("correct", { collection, key, ...Object.fromEntries(inputs.map((i) => [i.name, i.value])) });
  return dialog(`Correct this ${nounOf(kindOf(collection))}`, inputs.map((i) => h("label.field", FIELDS[i.name], i)), "Save", submit);
}

async function forget(place, collection, key) {
  const hits = [{ collection, key }], { forgotten } = await place.call("forget", { hits, dry_run: true });
  if (!forgotten.length) throw new Error("It is not stored any more.");
  const shown = forgotten.slice(0, PREVIEWED), rows = [], alone = h("input", { type: "checkbox" });
  for (const label of new Set(shown.map((each) => each.collection))) {
    const keys = shown.filter((each) => each.collection === label).map((each) => each.key);
    const items = await getRecords(place, label, keys);
    rows.push(items.map((item) => h("li", tag(nounOf(kindOf(label)), kindOf(label)), prose(item ? textOf(item) : "A past version"))));
  }
  const content = [
    h("p.soft", forgotten.length > 1 ? "These belong together, and all go for good." : "It goes for good.",
      forgotten.some((each) => kindOf(each.collection) === "facts") && " A fact's history goes with it."),
    h("ul.preview", rows, forgotten.length > PREVIEWED && h("li", `and ${forgotten.length - PREVIEWED} more`)),
    forgotten.length > 1 && h("label.choice", alone, `Remove only this ${nounOf(kindOf(collection))}, and keep the others`),
  ];
  const submit = () => alone.checked
    ? place.call("delete", { collection, keys: [key] }).then(() => ({ forgotten: hits }))
    : place.call("forget", { hits });
  return dialog(`Forget ${counted(forgotten.length, "record")}?`, content, "Forget", submit, { danger: true });
}

// A record's <li>, which `draw(item, buttons)` fills, and fills again after a change. `changed` replaces that.
export function recordRow(tagName, place, collection, first, draw, changed) {
  const row = h(tagName), key = keyOf(first), kind = kindOf(collection);
  row.dataset.record = JSON.stringify([collection, key]);

  function redraw(item, message, pressed) {
    toast(message);
    if (changed || !item) return (changed ?? place.reload)();
    fill(row, draw(item, buttons(item))).querySelector(pressed).focus();
  }

  function buttons(item) {
    if (!place.writable) return null;
    const current = !item.replaced_at;
    return h(".actions",
      kind === "facts" && current && button(".quiet.pin", item.pinned ? "Unpin" : "Pin", async () => {
        const { count } = await place.call("update", { collection, keys: [key], set: { pinned: !item.pinned } });
        if (!count) throw new Error("It has been replaced or removed.");
        redraw({ ...item, pinned: !item.pinned }, item.pinned ? "Unpinned." : "Pinned. It is recalled for every question.", ".pin");
      }, "pin"),
      kind in NOUNS && current && button(".quiet.correct", "Correct", async () => {
        const reply = await correct(place, collection, key);
        if (reply) redraw(reply.item, "Corrected.", ".correct");
      }, "edit"),
      button(".quiet.danger", "Forget", async () => {
        const reply = await forget(place, collection, key);
        if (!reply) return;
        toast(`Forgot ${counted(reply.forgotten.length, "record")}.`);
        if (changed) await changed();
        else removeRows(place, row, reply.forgotten);
        await place.recount();
      }, "trash"));
  }

  return fill(row, draw(first, buttons(first)));
}

// In place, so that the reader stays where they were in a long list.
function removeRows(place, row, forgotten) {
  const gone = new Set(forgotten.map(({ collection, key }) => JSON.stringify([collection, key]))), list = row.parentElement;
  focusOn(row.nextElementSibling ?? row.previousElementSibling, { preventScroll: true });
  // The next page of a session is found from its first row.
  const wasFirst = list.classList.contains("dialogue") && gone.has(list.firstElementChild.dataset.record);
  for (const each of [...list.children]) if (gone.has(each.dataset.record)) each.remove();
  if (wasFirst || !list.children.length) place.reload();
}

export async function removeDocument(place, source) {
  const submit = () => place.call("documents/remove", { name: place.collection.name, source });
  const content = h("p.soft", "All passages of ", h("b", source), " go for good. The file that it came from stays.");
  const reply = await dialog("Forget this document?", content, "Forget", submit, { danger: true });
  if (!reply) return;
  toast(`Forgot ${counted(reply.count, "passage")}.`);
  history.replaceState(null, "", link({ scope: place.scope, view: place.view, name: place.name }));
  await place.reload();
}

export async function exportScope(place) {
  const href = URL.createObjectURL(await (await post("export", { scope: place.scope })).blob());
  h("a", { href, download: `memdb-${place.names.join("-") || "all"}.zip` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
  toast("Exported. To bring it back, unzip it and run memdb restore.");
}

export async function eraseScope(place) {
  const [report, below] = await Promise.all([place.call("report", { all_scopes: true }), place.call("scopes", { limit: 1000 })]);
  const typed = h("input", { autocomplete: "off", autocapitalize: "off", required: true });
  const scopes = below.after ? "over 1,000 scopes" : counted(below.items.length, "scope");
  const content = [
    h("p.soft", `Everything here${below.items.length ? ` and in the ${scopes} below` : ""} goes for good, and its tokens stop working.`),
    h("ul.preview", report.collections.map(({ kind, name, count }) => h("li", tag(`${kind}/${name}`, kind), counted(count, nounOf(kind))))),
    h("label.field", h("span", "Type ", h("b", place.title), " to confirm"), typed),
  ];
  const submit = () => {
    const plain = (text) => text.replace(/\s+/g, "").normalize();
    if (plain(typed.value) !== plain(place.title)) throw new Error("That is not the name. Nothing was erased.");
    return place.call("erase");
  };
  const reply = await dialog(`Erase ${place.title}?`, content, "Erase", submit, { danger: true });
  if (!reply) return;
  toast(`Erased ${place.title}, with ${counted(reply.erased, "record")}.`);
  place.relist();
  history.replaceState(null, "", link({ scope: place.scope.slice(0, -1) }));
  await place.reload();
}
