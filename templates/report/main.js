// Shows the page that the address names, and puts the reader back where they were on Back and on Esc.
import { byId, el, fill } from "./dom.js";
import { centreLineage } from "./lineage.js";
import { data, runs } from "./model.js";
import { HOME, routeOf } from "./routes.js";
import { isListOpen, markInList, openList, showSearch } from "./search.js";
import { ago, hoursSince, moment } from "./wording.js";

const OLD_AFTER_HOURS = 24;

/** By address: the page's element, and how it was left. */
const visited = new Map();
let current;
let isGoingUp = false;

function goUp() {
  isGoingUp = true;
  location.hash = current.route.up;
}

function pageFor(route) {
  const { title, about, content, tone } = route.build();
  const up = route.up && el("a.up", { href: route.up }, `← ${route.upName ?? "Overview"}`);
  if (up) up.onclick = () => (isGoingUp = true);
  const heading = [el("h2", { tabindex: -1 }, title), about && el("p.about", {}, about)];
  return el("div", {}, up, el(tone ? `div.heading.verdict.${tone}` : "div.heading", {}, heading), content);
}

function leave() {
  const scrollers = [...current.page.querySelectorAll(".lineage"), byId("list")];
  current.left = {
    offsets: scrollers.map((one) => [one, one.scrollLeft, one.scrollTop]),
    ...{ y: scrollY, focus: document.activeElement, hadList: isListOpen() },
  };
}

function show() {
  const address = location.hash.length > 1 ? location.hash : HOME;
  const isFirst = !current;
  if (current) leave();
  if (!visited.has(address)) {
    const route = routeOf(address);
    visited.set(address, { route, page: pageFor(route) });
  }
  current = visited.get(address);
  const { route, page } = current;
  // An entry of the browser's history has a state only if it was shown before.
  const left = (history.state || isGoingUp) && current.left;
  history.replaceState("shown", "");
  isGoingUp = false;
  document.body.classList.toggle("below", Boolean(route.up));
  openList(Boolean(left?.hadList));
  markInList(route.node);
  fill(byId("view"), page);
  if (left) for (const [scroller, x, y] of left.offsets) scroller.scrollTo(x, y);
  else centreLineage(page);
  scrollTo(0, left ? left.y : 0);
  const focus = left ? left.focus : document.activeElement;
  const keepsFocus = focus !== document.body && focus.checkVisibility() && (left || focus.closest("#list"));
  if (!isFirst) (keepsFocus ? focus : page.querySelector("h2")).focus({ preventScroll: true });
}

function showAge() {
  const isOld = hoursSince(data.madeAt) >= OLD_AFTER_HOURS;
  const made = `Made ${moment(data.madeAt)}, ${ago(data.madeAt)}.`;
  const past = data.isPast && `This is how run ${runs[0].run} left it. There are later runs.`;
  fill(byId("made"), past || made, !past && isOld && " Things may have changed since.");
  byId("made").className = past || isOld ? "toned warn" : "quiet";
}

history.scrollRestoration = "manual";
addEventListener("hashchange", show);
addEventListener("visibilitychange", showAge);
addEventListener("keydown", (event) => {
  const isTyping = event.target === byId("search");
  if (event.key === "/" && !isTyping) {
    event.preventDefault();
    byId("search").focus();
    byId("search").select();
  } else if (event.key === "Escape" && current.route.up && !(isTyping && event.target.value)) goUp();
});

showAge();
showSearch();
show();
