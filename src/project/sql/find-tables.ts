/** Finds the tables that a query reads, without parsing the rest of it. */
import {
  afterSetOperator,
  introducesTable,
  isSurelyTable,
  keywordAt,
  startsLateSelect,
  startsList,
  words,
} from "./keywords.ts";
import { type DottedName, identifierOf, isName, nameInText, readTableName } from "./table-name.ts";
import { SqlFault, type Token } from "./tokens.ts";

export interface TableReference {
  /** The reference as it is written. */
  tokens: Token[];
  /** Undefined where IDENTIFIER(…) computes it. */
  name: DottedName | undefined;
}

export interface TableScan {
  tables: TableReference[];
  /** The tables whose change feeds table_changes('…') reads. */
  feeds: TableReference[];
  /** True where the query reads a stream or a table function. */
  opaque: boolean;
}

const MAX_DEPTH = 200;
const PURE_FUNCTIONS = words(
  "range explode explode_outer inline inline_outer posexplode posexplode_outer stack json_tuple",
);
const FUNCTIONS_WITH_FROM = words("extract trim substring substr overlay");

/** What is known inside one pair of parentheses. */
interface Scope {
  /** `start` is where a query may begin. In `values` and `lateral view`, commas separate rows and aliases. */
  clause: "start" | "with" | "select" | "from" | "values" | "lateral view" | "pipe" | "other";
  expectTable: boolean;
  /** The query began with FROM, so its SELECT is yet to come. */
  fromFirst: boolean;
  recursive: boolean;
  ctes: Set<string>;
  /** The CTE whose body is being read; it hides a table only afterwards. */
  defining: string | undefined;
  /** The index of its opening parenthesis. */
  opened: number;
}

const newScope = (opened: number, clause: Scope["clause"], expectTable: boolean): Scope => ({
  opened,
  clause,
  expectTable,
  fromFirst: false,
  recursive: false,
  ctes: new Set(),
  defining: undefined,
});

/** `code` is a query or an expression, without its spaces and comments. */
export function findTables(code: Token[]): TableScan {
  return new Scanner(code).scan();
}

class Scanner {
  readonly #code: Token[];
  readonly #found: TableScan = { tables: [], feeds: [], opaque: false };
  readonly #outer: Scope[] = [];
  #scope = newScope(-1, "start", false);

  constructor(code: Token[]) {
    this.#code = code;
  }

  scan(): TableScan {
    for (let index = 0; index < this.#code.length; ) index = this.#read(index) ?? index + 1;
    if (this.#outer.length > 0) throw this.#fault(this.#scope.opened, "this ( is never closed");
    return this.#found;
  }

  /** Gives the next index where it has read more than one token. */
  #read(index: number): number | undefined {
    const { clause, expectTable } = this.#scope;
    if (this.#text(index) === "(") return void this.#open(index);
    if (this.#text(index) === ")") return void this.#close(index);
    if (clause === "start" && this.#startQuery(index)) return undefined;
    if (clause === "with") return void this.#nameCte(index);
    if (expectTable) return this.#readTable(index);
    return this.#readClause(index);
  }

  #open(index: number): void {
    if (this.#outer.length >= MAX_DEPTH)
      throw this.#fault(index, `parentheses nest deeper than ${MAX_DEPTH}`, "Split the query.");
    const parent = this.#scope;
    const isCall = FUNCTIONS_WITH_FROM.has(this.#word(index - 1)) && parent.clause !== "with";
    this.#outer.push(parent);
    this.#scope = newScope(index, isCall ? "other" : "start", parent.expectTable);
    if (parent.clause === "start") parent.clause = parent.expectTable ? "from" : "other";
    parent.expectTable = false;
  }

  #close(index: number): void {
    const parent = this.#outer.pop();
    if (!parent) throw this.#fault(index, "this ) closes nothing");
    const wasColumnList = this.#word(this.#scope.opened - 1) !== "as" && /^(as|max)$/.test(this.#word(index + 1));
    if (parent.defining && !wasColumnList) {
      parent.ctes.add(parent.defining);
      parent.defining = undefined;
      if (this.#text(index + 1) !== ",") parent.clause = "start";
    }
    this.#scope = parent;
  }

  /** False where the parentheses hold something else: an expression, or tables that are joined. */
  #startQuery(index: number): boolean {
    const [scope, word] = [this.#scope, this.#word(index)];
    const namesCte = isName(this.#code[index + 1]) && /^(as|\()$/i.test(this.#text(index + 2));
    if (word === "select") this.#enter("select");
    else if (word === "with" && (namesCte || this.#word(index + 1) === "recursive")) this.#enter("with");
    else if ((word === "from" || word === "table") && this.#introducesTable(index)) this.#enter("from", true);
    else {
      scope.clause = scope.expectTable ? "from" : "other";
      return false;
    }
    scope.fromFirst = word === "from";
    return true;
  }

  #nameCte(index: number): void {
    const [scope, token] = [this.#scope, this.#code[index]];
    if (scope.defining || !isName(token)) return;
    if (this.#word(index) === "recursive" && this.#word(index - 1) === "with" && this.#word(index + 1) !== "as")
      scope.recursive = true;
    else scope.defining = identifierOf(token);
  }

  #readTable(index: number): number | undefined {
    const [code, word] = [this.#code, this.#word(index)];
    const isStream = word === "stream" && (isSurelyTable(code, index + 1) || this.#text(index + 1) === "(");
    this.#found.opaque ||= isStream;
    if (isStream || (word === "lateral" && !this.#isCte(word))) return undefined;
    this.#scope.expectTable = false;
    if (!isName(code[index])) return undefined;
    if (word === "values" && !this.#isCte(word) && !/^[,)]?$/.test(this.#text(index + 1)))
      return void this.#enter("values");

    const { name, end } = readTableName(code, index);
    const [only, ...more] = name?.flat() ?? [];
    const single = only && more.length === 0 ? identifierOf(only) : "";
    if (this.#text(end) === "(") {
      this.#found.opaque ||= !PURE_FUNCTIONS.has(single);
      if (single === "table_changes" && this.#text(end + 2) === ",") {
        const tokens = code.slice(end + 1, end + 2);
        this.#found.feeds.push({ tokens, name: nameInText(tokens) });
      }
    } else if (!this.#isCte(single)) this.#found.tables.push({ tokens: code.slice(index, end), name });
    return end;
  }

  #readClause(index: number): number | undefined {
    const [code, scope, word, text] = [this.#code, this.#scope, this.#word(index), this.#text(index)];
    const { clause } = scope;
    const inFrom = clause === "from" || clause === "values" || clause === "lateral view";
    const nextQuery = afterSetOperator(code, index);
    // In a select list the word may be a column, or EXCEPT may leave some out, and the FROM is still to come.
    const startsWithTable = (at: number) => /^(from|table)$/.test(this.#word(at)) && this.#introducesTable(at);
    if (nextQuery && (clause !== "select" || startsWithTable(nextQuery))) {
      this.#enter("start");
      return nextQuery;
    }
    if (text === "<" && /^:(map|struct|array)$/i.test(this.#text(index - 2) + this.#text(index - 1)))
      return this.#afterType(index);

    if (text === ">" && this.#text(index - 1) === "|") this.#enter("pipe");
    else if (word === "from" && clause === "select" && this.#introducesTable(index)) this.#enter("from", true);
    else if (word === "join" && (inFrom || clause === "pipe" || isSurelyTable(code, index + 1))) {
      if (this.#introducesTable(index)) this.#enter("from", true);
    } else if (word === "table" && /^[,>]$/.test(this.#text(index - 1)) && isSurelyTable(code, index + 1)) {
      scope.expectTable = true; // an argument of a table function
    } else if (!inFrom) return undefined;
    else if (text === ",") scope.expectTable = clause === "from" || isSurelyTable(code, index + 1);
    else if (word === "view" && this.#word(index - 1) === "lateral") this.#enter("lateral view");
    else if (startsList(code, index)) this.#enter("other");
    else if (word === "select" && scope.fromFirst && startsLateSelect(code, index)) this.#enter("other");
    else if (clause === "values" && (word === "as" || (isName(code[index]) && this.#text(index - 1) === ")")))
      this.#enter("from");
    return undefined;
  }

  /** Passes over the commas in a cast such as `x::map<int, int>`. */
  #afterType(open: number): number {
    for (let index = open, depth = 0; index < this.#code.length; index++) {
      if (this.#text(index) === "<") depth++;
      else if (this.#text(index) === ">" && --depth === 0) return index + 1;
      else if (this.#word(index) === "from") break;
    }
    return open + 1;
  }

  #enter(clause: Scope["clause"], expectTable = false): void {
    Object.assign(this.#scope, { clause, expectTable });
  }

  #introducesTable(index: number): boolean {
    return introducesTable(this.#code, index, (name) => this.#isCte(name));
  }

  #isCte(name: string): boolean {
    return [this.#scope, ...this.#outer].some((s) => s.ctes.has(name) || (s.recursive && s.defining === name));
  }

  #word(index: number): string {
    return keywordAt(this.#code, index);
  }

  #text(index: number): string {
    return this.#code[index]?.text ?? "";
  }

  #fault(index: number, message: string, hint = "Check the parentheses."): SqlFault {
    return new SqlFault(this.#code[index]?.offset ?? 0, message, hint);
  }
}
