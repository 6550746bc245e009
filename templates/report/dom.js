// Building the page. Text enters it only as text nodes and attributes, never as markup.

export const byId = (id) => document.getElementById(id);

const SVG_TAGS = new Set(["svg", "path"]);

/** `el("a.node", { href }, ...children)`. Children that are false or missing are left out. */
export function el(selector, { style = {}, ...attributes } = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  element.classList.add(...classes);
  Object.assign(element.style, style);
  for (const [name, value] of Object.entries(attributes)) if (value != null) element.setAttribute(name, value);
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Number.POSITIVE_INFINITY)) {
    if (child || child === 0) element.append(typeof child === "string" ? breakable(child) : child);
  }
  return element;
}

/** A long name or path may break after a separator, so that it need not break inside a word. */
function breakable(text) {
  if (!/\S{20}/.test(text)) return text;
  const span = document.createElement("span");
  const pieces = text.split(/(?<=[_/,<(]|\.(?=\D\w{4}))(?=\S)/);
  span.append(...pieces.flatMap((piece, index) => (index > 0 ? [document.createElement("wbr"), piece] : piece)));
  return span;
}

export const card = (title, note, ...content) =>
  el("section", { "aria-label": title }, el("h3", {}, title), note && el("p.quiet.aside", {}, note), content);

/** Fills `list` with the first few of `items`. Gives a button that adds more, to be placed after it, if there are. */
export function inPortions(list, items, render, first, next = 100) {
  const more = el("button.more");
  let shown = 0;
  const add = (count) => {
    const added = items.slice(shown, shown + count).map((item, index) => render(item, shown + index));
    list.append(...added);
    shown += added.length;
    const left = items.length - shown;
    fill(more, `Show ${Math.min(left, next)} more`, left > next && ` of ${left.toLocaleString("en")}`);
    if (left === 0) more.remove();
    if (list.onkeydown) walkable(list);
    return added[0];
  };
  // A button that hides a single item takes as much room as the item.
  add(items.length === first + 1 ? first + 1 : first);
  more.onclick = () => {
    const added = add(next);
    const control = added.matches("a") ? added : added.querySelector("a, summary");
    if (!control) added.tabIndex = -1;
    (control ?? added).focus();
  };
  return shown < items.length && more;
}

export function someOf(selector, items, render, first) {
  const list = el(selector);
  return [list, inPortions(list, items, render, first)];
}

/** A heading that starts with # is of numbers. A phone stacks the cells, each after its heading if that ends in a colon. */
export function table(headings, items, cellsOf, first = 12) {
  const cell = (tag, index, content) => {
    const heading = headings[index];
    const label = tag === "td" && heading.endsWith(":") ? heading.replace(/[#:]/g, "") : null;
    return el(heading.startsWith("#") ? `${tag}.number` : tag, { "data-label": label }, content);
  };
  const line = (tag, cells) => el("tr", {}, ...cells.map((content, index) => cell(tag, index, content)));
  const titles = headings.map((text) => text.replace(/[#:]/g, ""));
  const [body, more] = someOf("tbody", items, (item) => line("td", cellsOf(item)), first);
  return [el("table", {}, el("thead", {}, line("th", titles)), body), more];
}

export function terms(pairs) {
  const known = pairs.filter(([, value]) => value);
  return el("dl", {}, ...known.map(([term, value]) => [el("dt", {}, term), el("dd", {}, value)]));
}

/** Makes the links in `container` one stop of the Tab key, to be walked with the arrow keys, Home and End. */
export function walkable(container) {
  const links = [...container.querySelectorAll("a")];
  let current = links.find((link) => link.ariaCurrent) ?? links[0];
  for (const link of links) link.tabIndex = link === current ? 0 : -1;
  container.onkeydown = (event) => {
    const at = links.indexOf(event.target);
    const places = { ArrowDown: at + 1, ArrowRight: at + 1, ArrowUp: at - 1, ArrowLeft: at - 1, Home: 0 };
    const next = links[event.key === "End" ? links.length - 1 : places[event.key]];
    if (at < 0 || !next || event.altKey || event.metaKey) return;
    event.preventDefault();
    current.tabIndex = -1;
    current = next;
    next.tabIndex = 0;
    next.focus();
  };
  return container;
}
