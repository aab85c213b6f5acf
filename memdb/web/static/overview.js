// The report, as charts: growth, usefulness and the backlog of learning.

import { nounOf } from "./actions.js";
import { counted, empty, h, loading, number, tag } from "./dom.js";

const DAY = 86400000, MOST_COLUMNS = 45, LISTED = 4;
const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeZone: "UTC" });
const sum = (rows, field) => rows.reduce((total, row) => total + row[field], 0);
const percent = (share) => `${Math.round(100 * share)}%`;

export function overview(place) {
  return loading(".results", async () => {
    const report = await place.call("report", { all_scopes: true });
    if (!report.collections.length) {
      return empty("Nothing is remembered here yet", "Store a first fact with ", h("code", 'memdb remember "Lives in Lisbon" --scope alice'), ", or with ", h("code", "POST /v1/facts"), ".");
    }
    const kinds = [...new Set(report.collections.map((each) => each.kind))]
      .map((kind) => ({ kind, count: sum(report.collections.filter((each) => each.kind === kind), "count") }))
      .sort((a, b) => b.count - a.count);
    return h(".overview",
      h("dl.figures.card", kinds.map(({ kind, count }) => h("div", h("dt", h(`span.dot.${kind}`), `${nounOf(kind)}s`), h("dd", number(count))))),
      panel(".wide", "Growth", "The records that are stored now, here and below, by when they were created", growth(report.growth, kinds)),
      panel("", "Usefulness", "From the feedback that agents gave", usefulness(report)),
      panel("", "Learning backlog", "What memdb learn has not read yet", backlog(report.learning)));
  });
}

const panel = (classes, title, remark, content) => h(`section.card.panel${classes}`, h("h2", title), h("p.soft", remark), content);

function growth(rows, kinds) {
  if (!rows.length) return h("p.none", "The collections are empty.");
  const times = rows.map((row) => Date.parse(row.day)), last = times.at(-1);
  const days = Math.max(14, (last - times[0]) / DAY + 1), step = Math.ceil(days / MOST_COLUMNS), count = Math.ceil(days / step);
  const ends = Array.from({ length: count }, (_, at) => last - (count - 1 - at) * step * DAY);
  const total = sum(rows, "count"), power = 10 ** Math.floor(Math.log10(Math.max(total / 4, 1)));
  const tick = power * [1, 2, 3, 4, 5, 6, 8, 10].find((factor) => 4 * power * factor >= total);
  const columns = ends.map((end) => {
    const sofar = rows.filter((_, at) => times[at] <= end);
    return h(".column", { title: `${DATE.format(end)}: ${counted(sum(sofar, "count"), "record")}` }, kinds.map(({ kind }) =>
      h(`span.${kind}`, { "--share": sum(sofar.filter((row) => row.kind === kind), "count") / (4 * tick) })));
  });
  return h(".growth", { role: "img", "aria-label": `${counted(total, "record")}, created from ${DATE.format(times[0])} to ${DATE.format(last)}` },
    h(".ticks", [4, 3, 2, 1, 0].map((at) => h("span", number(at * tick)))),
    h(".columns", columns),
    h(".dates", [ends[0], ends[count >> 1], last].map((end) => h("span", DATE.format(end)))));
}

function meter(title, figure, parts, whole) {
  return h("li", h(".title", h("span", { dir: "auto" }, title), h("b", figure)),
    h(".meter", { "aria-hidden": "true" }, parts.map(([tone, value]) => h(`span.${tone}`, { "--share": value / whole }))));
}

function usefulness({ usage, total }) {
  const judged = total.successes + total.failures, records = usage.used + usage.unused;
  if (!judged && !usage.used) return h("p.none", "There is no feedback yet. Give it with ", h("code", "feedback(helped=…)"), ".");
  const lists = { "Most useful": usage.most_useful.slice(0, LISTED), "Most harmful": usage.most_harmful.slice(0, LISTED) };
  const most = Math.max(...Object.values(lists).flat().map((each) => each.helped + each.failed));
  return [
    h("ul.meters",
      judged > 0 && meter("Experiences that succeeded", percent(total.success_rate), [["good", total.successes], ["bad", total.failures]], judged),
      usage.used > 0 && meter("Records that have had feedback", `${number(usage.used)} of ${number(records)}`, [["accent", usage.used]], records)),
    Object.entries(lists).map(([title, rows]) => rows.length > 0 && [
      h("h3", title),
      h("ul.meters", rows.map(({ text, helped, failed }) =>
        meter(text, `helped ${number(helped)} of ${number(helped + failed)}`, [["good", helped], ["bad", failed]], most))),
    ]),
  ];
}

function age(seconds) {
  const [unit, length] = [["day", 86400], ["hour", 3600], ["minute", 60]].find(([, each]) => seconds >= each) ?? ["second", 1];
  return counted(Math.floor(seconds / length), unit);
}

function backlog(rows) {
  if (!rows.length) return h("p.none", "Nothing is waiting.");
  const most = Math.max(1, ...rows.map((row) => row.waiting));
  return h("ul.meters", rows.map((row) => {
    const item = meter(row.collection, `${number(row.waiting)} waiting`, [[row.collection.split("/")[0], row.waiting]], most);
    item.append(h(".meta",
      h("span", `the oldest for ${age(row.oldest_seconds)}`),
      row.failing > 0 && tag(`${number(row.failing)} failing`, "bad"),
      row.set_aside > 0 && tag(`${number(row.set_aside)} set aside`, "bad"),
      row.last_error && h("span", row.last_error)));
    return item;
  }));
}
