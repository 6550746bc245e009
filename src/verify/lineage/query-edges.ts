/** The edges that the project's SQL makes: its stages, and the conditions of its checks and deletes. */
import { sqlName } from "../../generator/stage-sql.ts";
import type { Query } from "../../project/sql/parse-query.ts";
import { expansionsOf } from "../../project/sql/read-sql.ts";
import { type Analyser, renamed } from "../deep/analyser.ts";
import { explainSpark } from "../deep/spark-fault.ts";
import type { Hop, Loader } from "./defined-edges.ts";
import { followPlan, NotFollowed, type Relation } from "./follow-plan.ts";
import type { Use } from "./graph.ts";
import { type Plan, plansOf } from "./plans.ts";

/** What one query says. Where it cannot be followed, `unseen` says why and there are no edges. */
export interface QueryEdges {
  entity: Loader;
  isStage: boolean;
  /** The tables that it reads. */
  reads: string[];
  edges: Hop[];
  unseen?: string;
}

interface Question {
  entity: Loader;
  isStage: boolean;
  reads: string[];
  /** Undefined for one that Spark is known to refuse. */
  sql: string | undefined;
  edgesOf(relation: Relation, plan: Plan): Hop[];
}

/** All plans are fetched in one call. */
export async function queryEdges(entities: Loader[], analyser: Analyser): Promise<QueryEdges[]> {
  const questions: Question[] = [];
  for (const entity of entities)
    questions.push(...(await stageQuestions(entity, analyser)), ...(await conditionQuestions(entity, analyser)));
  const answers = await plansOf(
    analyser.catalog,
    questions.flatMap(({ sql }) => sql ?? []),
  );
  return questions.map(({ sql, edgesOf, ...about }) => {
    const unseen = (reason: string) => ({ ...about, edges: [], unseen: reason });
    const answer = sql === undefined ? undefined : answers.shift();
    if (sql === undefined || !answer)
      return unseen(
        about.isStage ? analyser.whyUnknown(about.entity.name) : "its conditions need all its columns' types",
      );
    if (answer.error !== undefined) {
      const { message } = explainSpark(answer.error.split(/;\n/, 1)[0] ?? "", []);
      return unseen(`Spark cannot analyse ${about.isStage ? "its stage" : "one of its conditions"}: ${message}`);
    }
    try {
      return { ...about, edges: edgesOf(followPlan(answer.plan, sql), answer.plan) };
    } catch (error) {
      if (error instanceof NotFollowed) return unseen(error.message);
      throw error;
    }
  });
}

async function stageQuestions(entity: Loader, analyser: Analyser): Promise<Question[]> {
  if (!("stage" in entity && "query" in entity.stage)) return [];
  const table = entity.stage.form === "query" ? entity.load.table : entity.source;
  const questions = expansionsOf(entity.stage).map(async ({ query, form, clauses }): Promise<Question> => {
    const { sql, tables } = await analyser.prepare(entity, query);
    const edgesOf = ({ columns, uses }: Relation, { output }: Plan) => [
      ...(form === "view" ? renamed(output, clauses) : output).flatMap(({ name: column }, at) =>
        (columns[at] ?? []).map(({ from, how, into }) => ({
          from,
          to: { table, column, ...(into && { field: into }) },
          how,
        })),
      ),
      ...uses.map(({ from, how }) => ({ from, to: { table }, how })),
    ];
    return {
      entity,
      isStage: true,
      reads: tables,
      sql: analyser.found.has(entity.name) ? rowsOf(sql) : undefined,
      edgesOf,
    };
  });
  return Promise.all(questions);
}

/** The entity's table stands for the rows that it loads, as it has all their columns. */
async function conditionQuestions(entity: Loader, analyser: Analyser): Promise<Question[]> {
  const { table, deleteWhen } = entity.load;
  const ask = async (query: Query, how: Use, isQuery = false): Promise<Question> => {
    const { sql, tables } = await analyser.prepare(entity, query);
    const isKnown = (await analyser.columnsAsRead(table)) !== undefined;
    const whole = isQuery ? rowsOf(sql, "1") : `SELECT 1 FROM ${sqlName(...table.split("."))} WHERE (${sql}\n)`;
    const edgesOf = ({ uses }: Relation) => uses.map(({ from }) => ({ from, to: { table }, how }));
    return {
      entity,
      isStage: false,
      reads: [...new Set([table, ...tables])],
      sql: isKnown ? whole : undefined,
      edgesOf,
    };
  };
  return Promise.all([
    ...(deleteWhen ? [ask(deleteWhen, "deletes")] : []),
    ...entity.checks.flatMap((check) => [
      ...(check.where ? [ask(check.where.query, "check")] : []),
      ...("query" in check ? [ask(check.query, "check", check.rule === "no_rows")] : []),
    ]),
  ]);
}

/** As a subquery, the text can be no command, which Spark would carry out. */
const rowsOf = (sql: string, columns = "*") => `SELECT ${columns} FROM (\n${sql}\n)`;
