// Building elements. Every string becomes a text node, and the content security policy forbids parsing any as HTML.

export function h(tag, ...parts) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name || "div");
  if (classes.length) element.className = classes.join(" ");
  const attributes = parts[0]?.constructor === Object ? parts.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (value == null || value === false) continue;
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key.startsWith("--")) element.style.setProperty(key, value);
    else element.setAttribute(key, value);
  }
  return fill(element, parts);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

const ICONS = {
  search: "M17 11a6 6 0 1 1-12 0 6 6 0 0 1 12 0m-1.5 4.5L20 20",
  pin: "M9 4h6l-.8 6 3.3 4h-11l3.3-4zM12 14v6",
  edit: "M5 19l1-4L16 5l3 3L9 18zM14 7l3 3",
  trash: "M5 7h14M10 4h4M7 7l1 13h8l1-13",
  download: "M12 4v11m-4-4l4 4 4-4M5 19h14",
  menu: "M4 7h16M4 12h16M4 17h16",
  back: "M14 6l-6 6 6 6",
};

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", ICONS[name]);
  return fill(svg, path);
}

// A button whose action may take a while, or fail. It is not disabled meanwhile, since that would drop the focus.
export function button(classes, label, action, symbol) {
  const onclick = async () => {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      toast(error.message, true);
    }
    element.ariaBusy = null;
  };
  const element = h(`button${classes}`, { type: "button", onclick }, symbol && icon(symbol), h("span", label));
  return element;
}

let toastTimer;
export function toast(message, failed = false) {
  const place = fill(document.getElementById("toast"), h(failed ? "p.failed" : "p", message));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(place), failed ? 10000 : 4000);
}

const SHOWN_CHARACTERS = 900;
export function prose(text, classes = "") {
  const element = h(`p.prose${classes}`, { dir: "auto" }, text);
  if (text.length <= SHOWN_CHARACTERS) return element;
  return fill(element, `${text.slice(0, SHOWN_CHARACTERS)}… `, button(".link", "Show all", () => fill(element, text)));
}

export const tag = (text, tone = "") => h(`span.tag${tone && "."}${tone}`, { dir: "auto" }, text);
export const empty = (title, ...advice) => h(".empty", h("h2", title), h("p", advice));

export function searchBox(label, onchange, id) {
  let timer;
  const oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => onchange(input.value.trim()), 200);
  };
  const input = h("input", { type: "search", id, placeholder: label, "aria-label": label, autocomplete: "off", oninput });
  return h("label.search", icon("search"), input);
}

const latestLoad = new WeakMap();
// Fills an element with what `make` gives. An answer that a later load has overtaken is dropped.
export async function load(element, make) {
  latestLoad.set(element, make);
  element.ariaBusy = "true";
  let content;
  try {
    content = await make();
  } catch (error) {
    const again = button("", "Try again", () => load(element, make));
    content = h(".empty.failed", { role: "alert" }, h("h2", "This could not be loaded"), h("p", error.message), again);
  }
  if (latestLoad.get(element) !== make) return;
  element.ariaBusy = null;
  fill(element, content);
}

export function loading(tagName, make) {
  const element = h(tagName);
  load(element, make);
  return element;
}

// A list that grows a page at a time. `fetchPage(after)` gives { items, after }, and `row` makes an item's <li>.
export async function pagedList(tagName, fetchPage, row, ifNone, { backwards = false } = {}) {
  let page = await fetchPage(null);
  if (!page.items.length) return ifNone;
  const list = h(tagName, page.items.map(row));
  const more = button(".more", backwards ? "Show earlier" : "Show more", async () => {
    page = await fetchPage(page.after);
    const rows = page.items.map(row);
    list[backwards ? "prepend" : "append"](...rows);
    more.hidden = page.after == null;
    focusOn(rows.at(backwards ? -1 : 0));
  });
  more.hidden = page.after == null;
  return backwards ? [more, list] : [list, more];
}

export function focusOn(element, options) {
  element?.setAttribute("tabindex", "-1");
  element?.focus(options);
}

// Its content is fetched when it is first opened.
// It is no <details>, so that several buttons can stay on one line while their contents open below it.
export function disclosure(summary, make) {
  const content = h(".disclosed", { hidden: true });
  const toggle = button(".toggle", summary, () => {
    content.hidden = !content.hidden;
    toggle.ariaExpanded = String(!content.hidden);
    if (!content.hasChildNodes()) load(content, make);
  });
  toggle.ariaExpanded = "false";
  return [toggle, content];
}

export const number = (value) => value.toLocaleString();
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const MINUTE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
export const day = (iso) => h("time", { datetime: iso, title: iso }, DAY.format(new Date(iso)));
export const minute = (iso) => h("time", { datetime: iso, title: iso }, MINUTE.format(new Date(iso)));
