// Lays out a part of the graph, and draws it.
import { el } from "./dom.js";
import { linkTo, sign, toneOf, wordsOf } from "./marks.js";
import { nodes } from "./model.js";

const BOX = { height: 44, least: 120, most: 400, perLetter: 7.8, margin: 46 };

/** A graph a little too wide is shrunk this far to fit; a wider one scrolls. */
export const LEAST_ZOOM = 0.75;

const captionOf = ({ kind, state }) => (state === "ok" || state === "origin" ? kind : `${kind} · ${wordsOf(state)}`);

export function layOut(names, hasEdge = () => true) {
  const graph = new dagre.graphlib.Graph().setDefaultEdgeLabel(() => ({}));
  graph.setGraph({ rankdir: "LR", nodesep: 14, edgesep: 8, ranksep: 40, marginx: 4, marginy: 4 });
  // The prefix keeps a name such as `constructor` apart from what every object has.
  const id = (name) => `n ${name}`;
  for (const name of names) {
    const letters = Math.max(nodes.get(name).label.length, captionOf(nodes.get(name)).length * 0.75);
    const width = Math.min(BOX.most, Math.max(BOX.least, letters * BOX.perLetter + BOX.margin));
    graph.setNode(id(name), { name, width, height: BOX.height });
  }
  for (const name of names)
    for (const need of nodes.get(name).needs)
      if (names.has(need) && hasEdge(need, name)) graph.setEdge(id(need), id(name));
  dagre.layout(graph);
  return {
    ...graph.graph(),
    boxes: graph.nodes().map((key) => graph.node(key)),
    lines: graph.edges().map((edge) => ({ from: graph.node(edge.v), to: graph.node(edge.w), ...graph.edge(edge) })),
  };
}

/** From the right side of one box to the left of the next, through the gaps that the layout left for it. */
function curve({ from, to, points }) {
  const between = points.slice(1, -1).filter((_, index) => index % 2 === 1);
  const lanes = between.flatMap(({ x, y }) => [
    { x: x - BOX.least / 2, y },
    { x: x + BOX.least / 2, y },
  ]);
  const stops = [{ x: from.x + from.width / 2, y: from.y }, ...lanes, { x: to.x - to.width / 2, y: to.y }];
  const steps = stops.slice(1).map(({ x, y }, index) => {
    const middle = (stops[index].x + x) / 2;
    return `C${middle},${stops[index].y} ${middle},${y} ${x},${y}`;
  });
  return `M${stops[0].x},${stops[0].y}${steps.join("")}m-5,-4l5,4l-5,4`;
}

export function drawing({ width, height, boxes, lines }, room, chosen) {
  const isChosen = ({ name }) => name === chosen;
  const paths = lines.map((line) => el([line.from, line.to].some(isChosen) ? "path.near" : "path", { d: curve(line) }));
  const links = boxes
    .sort((a, b) => a.x - b.x || a.y - b.y)
    .map((box) => {
      const node = nodes.get(box.name);
      const [left, top] = [box.x - box.width / 2, box.y - box.height / 2];
      const style = { left: `${left}px`, top: `${top}px`, width: `${box.width}px`, height: `${box.height}px` };
      const attributes = { style, title: node.label, "aria-current": isChosen(box) ? "true" : null };
      const text = el("span", {}, el("span.name", {}, node.label), el("small.name", {}, captionOf(node)));
      return linkTo(node.name, `.node.${toneOf(node.state)}`, attributes, sign(node.state), text);
    });
  const style = { width: `${width}px`, height: `${height}px`, zoom: Math.max(LEAST_ZOOM, Math.min(1, room / width)) };
  return el("div.drawing", { style }, el("svg", { width, height, "aria-hidden": true }, paths), links);
}
