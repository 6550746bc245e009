/** Reads from an analysed plan which stored columns give each column of the result, and which decide its rows. */
import { LakewrightError } from "../../errors.ts";
import { followExpression, type Scope } from "./follow-expression.ts";
import { nameOf, type Use } from "./graph.ts";
import { distinct, type Origin, taken } from "./origins.ts";
import type { Expression, Plan } from "./plans.ts";
import { spelledNames } from "./spelled-names.ts";

export interface Relation {
  /** In the order of the plan's output. */
  columns: Origin[][];
  uses: Origin[];
}

type Attributes = Map<number, Origin[]>;

/** What the expressions of a node do to its rows. Those of a kind that is not listed count as a filter. */
const USES: Record<string, Use> = {
  Join: "join",
  LateralJoin: "join",
  Aggregate: "group",
  Deduplicate: "distinct",
  Generate: "explode",
  Sort: "order",
  RepartitionByExpression: "order",
  RebalancePartitions: "order",
};

/** The leaves that read no table. */
const CONSTANT = ["OneRowRelation", "LocalRelation", "Range", "ResolvedInlineTable"];

/** The plan has a part that cannot be followed, so nothing may be said of what it leaves unused. */
export class NotFollowed extends LakewrightError {}

export function followPlan(plan: Plan, sql: string): Relation {
  const follower = new Follower(sql);
  const { columns, uses } = follower.relation(plan, new Map());
  const reaching = new Set([...columns.flat(), ...uses].map(({ from }) => nameOf(from)));
  const dropped = follower.named.filter(({ from }) => !reaching.has(nameOf(from)));
  return { columns, uses: distinct([...uses, ...dropped.map(({ from }): Origin => ({ from, how: "named" }))]) };
}

class Follower {
  /** All that the query would miss, whether or not it reaches the result. */
  readonly named: Origin[] = [];
  readonly #sql: string[];
  readonly #labelled = new Map<number | undefined, Relation>();

  constructor(sql: string) {
    this.#sql = [...sql];
  }

  /** `outer` holds the attributes of the queries around a subquery. */
  relation(plan: Plan, outer: Attributes): Relation {
    const { kind, table, output, label } = plan;
    if (table) return storedTable(table, output);
    if (kind === "CTERelationRef" || kind === "UnionLoopRef") return this.#labelled.get(label) ?? notFollowed(kind);
    if (kind === "UnionLoop") return this.#recursion(plan, outer);
    if (plan.children.length === 0 && !CONSTANT.includes(kind))
      throw new NotFollowed("it reads a path, or something else that is no table");
    const inputs = plan.children.map((child) => this.relation(child, outer));
    const relation = combined(kind, inputs) ?? this.#derived(plan, inputs, outer);
    if (kind === "CTERelationDef") this.#labelled.set(label, relation);
    this.named.push(...relation.uses);
    return relation;
  }

  #recursion({ children: [anchor, step], label }: Plan, outer: Attributes): Relation {
    if (!anchor || !step) return notFollowed("UnionLoop");
    const size = ({ columns, uses }: Relation) => columns.flat().length + uses.length;
    for (let known = this.relation(anchor, outer); ; ) {
      this.#labelled.set(label, known);
      const next = united([known, this.relation(step, outer)]);
      if (size(next) === size(known)) return next;
      known = next;
    }
  }

  #derived(plan: Plan, inputs: Relation[], outer: Attributes): Relation {
    const { kind, output, expressions, groups } = plan;
    const attributes: Attributes = new Map(plan.children.flatMap((child, at) => attributesOf(child, inputs[at])));
    const scope = this.#scope(attributes, outer);
    const follow = (expression: Expression) => followExpression(expression, scope);
    const uses = inputs.flatMap((input) => input.uses);
    this.#noteSpelled(plan, attributes);

    if (kind === "Expand") {
      // Its expressions are rows of values for its output, and then the output itself.
      const cells = expressions.slice(0, -output.length).map(follow);
      return {
        columns: output.map((_, at) => distinct(cells.filter((_, cell) => cell % output.length === at).flat())),
        uses,
      };
    }
    const deciding: Origin[] = [];
    for (const [at, expression] of expressions.entries()) {
      const { id, plan: inner } = expression;
      const isOwnOutput =
        expression.kind === "AttributeReference" && !attributes.has(id ?? -1) && output.some((it) => it.id === id);
      if (isOwnOutput) continue;
      if (expression.kind === "LateralSubquery" && inner) {
        const lateral = this.relation(inner, new Map([...outer, ...attributes]));
        for (const [id, origins] of attributesOf(inner, lateral)) attributes.set(id, origins);
        uses.push(...lateral.uses);
      } else if (at >= (groups ?? 0) && expression.kind === "Alias" && id !== undefined) {
        attributes.set(id, distinct(follow(expression)));
        // A window may be spelled out apart from the list of columns.
        if (kind === "Window") this.named.push(...(attributes.get(id) ?? []));
      } else if (kind === "Aggregate" ? at < (groups ?? 0) : kind !== "Project" && kind !== "Window")
        deciding.push(...follow(expression));
      else if (expression.kind === "OuterReference" && id !== undefined) attributes.set(id, follow(expression));
    }
    // What a generator makes comes from its arguments. Any other node that makes a column may use all that it gets.
    const made = () =>
      taken(kind === "Generate" ? deciding : [...deciding, ...[...attributes.values()].flat()], "computed");
    return {
      columns: output.map(({ id }) => attributes.get(id) ?? made()),
      uses: distinct([...uses, ...taken(deciding, USES[kind] ?? "filter")]),
    };
  }

  #scope(attributes: Attributes, outer: Attributes): Scope {
    return {
      attribute: (id = -1, isOuter) => (isOuter ? outer : attributes).get(id) ?? notFollowed("a reference"),
      subquery: (plan) => {
        const { columns, uses } = this.relation(plan, new Map([...outer, ...attributes]));
        return { values: columns.flat(), uses };
      },
    };
  }

  #noteSpelled({ span, children, expressions }: Plan, attributes: Attributes): void {
    if (!span) return;
    const names = spelledNames(this.#sql.slice(...span).join(""));
    const read = new Set(expressions.flatMap(attributesRead));
    for (const { name, id } of children.flatMap(({ output }) => output))
      if (names.has(name.toLowerCase()) && (read.has(id) || names.has("except")))
        this.named.push(...(attributes.get(id) ?? []));
  }
}

function storedTable(name: string, output: Plan["output"]): Relation {
  const table = name
    .toLowerCase()
    .replace(/^spark_catalog\./, "")
    .replace(/^default\./, "");
  return { columns: output.map(({ name: column }) => [{ from: { table, column }, how: "copy" }]), uses: [] };
}

/** For the nodes that take their inputs' columns by position. */
function combined(kind: string, inputs: Relation[]): Relation | undefined {
  if (kind === "Union") return united(inputs);
  // The definitions come first, and count where they are referred to.
  if (kind === "WithCTE") return inputs.at(-1);
  const [first] = inputs;
  if (!first || !["Distinct", "Intersect", "Except"].includes(kind)) return undefined;
  const compared = taken(
    inputs.flatMap(({ columns }) => columns.flat()),
    kind === "Distinct" ? "distinct" : "filter",
  );
  return { columns: first.columns, uses: distinct([...inputs.flatMap(({ uses }) => uses), ...compared]) };
}

function united(inputs: Relation[]): Relation {
  return {
    columns: (inputs[0]?.columns ?? []).map((_, at) => distinct(inputs.flatMap(({ columns }) => columns[at] ?? []))),
    uses: distinct(inputs.flatMap(({ uses }) => uses)),
  };
}

const attributesOf = ({ output }: Plan, relation: Relation | undefined): [number, Origin[]][] =>
  output.map(({ id }, at) => [id, relation?.columns[at] ?? []]);

const attributesRead = ({ kind, id, children }: Expression): (number | undefined)[] =>
  kind === "AttributeReference" ? [id] : children.flatMap(attributesRead);

function notFollowed(what: string): never {
  throw new NotFollowed(`Spark's plan of it has ${what} that cannot be followed`);
}
