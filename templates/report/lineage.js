// What of the graph is drawn: all of it, a map of tiles where that is too much, or one entity's neighbourhood.
import { byId, card, el, walkable } from "./dom.js";
import { drawing, LEAST_ZOOM, layOut } from "./drawing.js";
import { linkTo, symbolOf, toneOf, worstOf } from "./marks.js";
import { entities, gravestFirst, nodes, STATES, worstFirst } from "./model.js";
import { number } from "./wording.js";

const WHOLE = { nodes: 80, edges: 200 };
const NEIGHBOURHOOD = { eachSide: 7, nodes: 40, height: 420 };
const CARD_EDGES = 36;

const room = () => byId("view").clientWidth - CARD_EDGES;

function tiles() {
  const tile = ({ name, state }) => {
    const title = `${name}: ${STATES[state]}`;
    return linkTo(name, `.tile.${toneOf(state)}`, { title, "aria-label": title }, state !== "ok" && symbolOf(state));
  };
  return [...Map.groupBy(entities.toSorted(worstFirst), ({ state }) => state)].map(([state, members]) => [
    el("h4", {}, `${number(members.length)} ${STATES[state]}`),
    el("div.tiles", {}, members.map(tile)),
  ]);
}

export function wholeLineage() {
  if (nodes.size === 0) return card("Lineage", "The project has no entities.");
  const edges = entities.reduce((sum, { needs }) => sum + needs.length, 0);
  if (nodes.size > WHOLE.nodes || edges > WHOLE.edges) {
    const note = "Too many to draw at once. Choose an entity to see what it comes from and leads to.";
    return card("Lineage", note, walkable(el("div.lineage", {}, tiles())));
  }
  const drawn = drawing(layOut(new Set(nodes.keys())), room());
  const worst = entities.toSorted(gravestFirst)[0].name;
  [...drawn.querySelectorAll("a")].find(({ title }) => title === worst).classList.add("foremost");
  return card("Lineage", "Choose an entity to see its columns, SQL, checks and past runs.", pane(drawn));
}

const pane = (drawn) => walkable(el("div.lineage", {}, drawn));

/** Brings the worst entity into view in a graph that scrolls, and leaves the page where it is. */
export function centreLineage(view) {
  const box = view.querySelector(".foremost");
  if (!box) return;
  const scroller = box.closest(".lineage");
  const [inner, outer] = [box.getBoundingClientRect(), scroller.getBoundingClientRect()];
  scroller.scrollLeft += inner.x + inner.width / 2 - (outer.x + outer.width / 2);
  scroller.scrollTop += inner.y + inner.height / 2 - (outer.y + outer.height / 2);
}

function reach(name, way) {
  const found = new Set([name]);
  for (const one of found) for (const other of nodes.get(one)[way]) found.add(other);
  return found.size - 1;
}

/** Its direct neighbours, the worst of them if they are many, and then as many further hops as stay in view. */
export function neighbourhood({ name }) {
  const ends = ["needs", "feeds"].map((way) => {
    const nearest = worstOf(nodes.get(name)[way]).slice(0, NEIGHBOURHOOD.eachSide);
    return { way, names: nearest.map((node) => node.name) };
  });
  let names = new Set([name, ...ends.flatMap((end) => end.names)]);
  if (names.size === 1) return undefined;
  const fits = ({ width, height }) => width * LEAST_ZOOM <= room() && height <= NEIGHBOURHOOD.height;
  let layout = layOut(names);
  if (!fits(layout)) layout = layOut(names, (...edge) => edge.includes(name));
  for (const end of ends) {
    end.names = [...new Set(end.names.flatMap((one) => nodes.get(one)[end.way]))].filter((one) => !names.has(one));
    const wider = new Set([...names, ...end.names]);
    const tried = end.names.length > 0 && wider.size <= NEIGHBOURHOOD.nodes && layOut(wider);
    if (!tried || !fits(tried)) continue;
    [names, layout] = [wider, tried];
    ends.push(end);
  }
  const all = reach(name, "needs") + reach(name, "feeds");
  const part =
    names.size - 1 < all && `The nearest ${names.size - 1} of the ${number(all)} that it comes from or leads to.`;
  const section = card("Lineage", part, pane(drawing(layout, room(), name)));
  section.classList.add("wide-only");
  return section;
}
