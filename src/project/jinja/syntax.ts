/** A parsed template. Expressions keep the names of nunjucks' nodes, whose `colno` is an offset in the file. */
import type { TemplateSource } from "./source.ts";

export interface Span {
  start: number;
  end: number;
}

export interface WrittenArguments {
  positional: Expression[];
  named: [string, Expression][];
  /** What follows `*` and `**`. */
  spread?: Expression;
  spreadNamed?: Expression;
}

/** A filter or a test, without the value that it is applied to. */
export interface Applied {
  name: string;
  args: WrittenArguments;
}

export type Expression = { colno: number } & (
  | { typename: "Literal"; value: string | bigint | number | boolean | null }
  | { typename: "Symbol"; value: string }
  | { typename: "Array" | "Tuple"; children: Expression[] }
  | { typename: "Dict"; pairs: [Expression, Expression][] }
  | { typename: "LookupVal"; target: Expression; val: Expression; dotted: boolean }
  | { typename: "Slice"; target: Expression; bounds: (Expression | undefined)[] }
  | ({ typename: "FunCall"; name: Expression; args: WrittenArguments } & Span)
  | ({ typename: "Filter" | "Is"; target: Expression } & Applied)
  | { typename: "InlineIf"; cond: Expression; body: Expression; otherwise: Expression | undefined }
  | { typename: "Not" | "Neg" | "Pos"; target: Expression }
  | { typename: "And" | "Or" | "Pow"; left: Expression; right: Expression }
  | { typename: "BinOp"; operator: string; left: Expression; right: Expression }
  | { typename: "Compare"; first: Expression; rest: [string, Expression][] }
);

/** A name, an attribute of a namespace, or several to unpack into. */
export type Target = string | { namespace: string; attribute: string } | Target[];

export interface Parameter {
  name: string;
  fallback: Expression | undefined;
}

export interface Branch {
  test: Expression | undefined;
  body: Statement[];
  tag: Span;
}

export type Statement = Span &
  (
    | { type: "text"; text: string }
    | { type: "print" | "do"; value: Expression }
    | { type: "if"; branches: Branch[] }
    | {
        type: "for";
        target: Target;
        items: Expression;
        filter: Expression | undefined;
        body: Statement[];
        otherwise: Statement[];
      }
    | { type: "set"; target: Target; value: Expression }
    /** `{% set x %}…{% endset %}`, or without a target `{% filter … %}`. */
    | { type: "capture"; target: Target | undefined; filters: Applied[]; body: Statement[] }
    | { type: "with"; values: [Target, Expression][]; body: Statement[] }
    | { type: "macro"; tag: string; name: string; parameters: Parameter[]; body: Statement[]; inner: Span }
    | { type: "call"; call: Call; parameters: Parameter[]; body: Statement[] }
    | { type: "break" | "continue" }
  );

export type Call = Extract<Expression, { typename: "FunCall" }>;
export type MacroDefinition = Extract<Statement, { type: "macro" }>;

export interface Template extends TemplateSource {
  body: Statement[];
}

/** Every expression node below `tree`, outer ones first. */
export const expressionsIn = (tree: object): Expression[] => typedNodes(tree, []) as Expression[];

function typedNodes(tree: object, found: object[]): object[] {
  if ("typename" in tree) found.push(tree);
  for (const child of Object.values(tree)) if (typeof child === "object" && child) typedNodes(child, found);
  return found;
}

/** `dbt_utils.star`, for an expression that is only names and dots. */
export function dottedName(node: Expression): string | undefined {
  if (node.typename === "Symbol") return node.value;
  if (node.typename !== "LookupVal" || node.val.typename !== "Literal") return undefined;
  const owner = dottedName(node.target);
  return owner && `${owner}.${node.val.value}`;
}
