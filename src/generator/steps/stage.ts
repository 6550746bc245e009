/** The first half of a table's, dimension's or fact's step: the Python that leaves its stage in `rows`. */
import { posix } from "node:path";
import type { StagedEntity } from "../../project/kinds/staged.ts";
import type { StageCell } from "../../project/stage-notebook.ts";
import type { Cell, Notebook } from "../notebook.ts";
import { Call, Code } from "../python.ts";
import { sqlToPython } from "../sql-to-python.ts";
import { markdownText, renderTemplate } from "../templates.ts";

export interface StageSource {
  /** Indented by four. */
  code: string;
  /** A phrase for the heading, such as "Runs the query in …". */
  summary: string;
  repeatable: boolean;
  notebooks: Notebook[];
}

const STAGE_SUPPORT_PATH = "lakewright/runtime_stage";

export function stageSource({ name, stage, source, load }: StagedEntity): StageSource {
  const done = (
    call: Call,
    summary: string,
    repeatable: boolean,
    bindings: object[] = [],
    notebooks: Notebook[] = [],
  ) => ({
    ...{ summary, repeatable, notebooks },
    code: renderTemplate("steps/stage.py.njk", { bindings, call }),
  });
  const step = new Code("step");
  if (stage.form === "none") return done(new Call("stage_source", {}, [step, source]), `Reads \`${source}\``, true);
  if (stage.form === "notebook") {
    const own = "cells" in stage;
    const path = own ? `stages/stage_${name}` : stage.workspacePath;
    const call = new Call("stage_notebook", { source, target: load.table, file: own ? stage.file : undefined }, [
      step,
      path,
    ]);
    const notebooks = own ? [stageNotebook(path, name, stage.file, stage.cells)] : [];
    return done(
      call,
      `Runs the notebook ${markdownText(own ? stage.file : path)}, which writes \`${source}\``,
      false,
      [],
      notebooks,
    );
  }
  const { bindings, sql } = sqlToPython(stage.query.parts, { source, target: load.table }, 8);
  const kept =
    stage.form === "query" ? {} : { source, clauses: stage.clauses || undefined, adopt: load.adopt || undefined };
  const call = new Call(
    `stage_${stage.form}`,
    { ...kept, file: stage.file, line: stage.line > 1 ? stage.line : undefined },
    [step, sql],
  );
  const from = `the query in ${markdownText(stage.file)}`;
  const summary = stage.form === "query" ? `Runs ${from}` : `Makes the ${stage.form} \`${source}\` from ${from}`;
  return done(call, summary, stage.query.repeatable, bindings);
}

function stageNotebook(path: string, entity: string, file: string, cells: StageCell[]): Notebook {
  const convert = ({ language, text }: StageCell): Cell =>
    language === "python" || language === "md"
      ? { type: language === "md" ? "markdown" : "python", text }
      : { type: "magic", name: language, text };
  return {
    path,
    entity,
    role: "stage",
    cells: [
      {
        type: "markdown",
        text: renderTemplate("notebooks/stage.md.njk", { entity, file, title: posix.basename(file) }),
      },
      { type: "parameters", names: ["source_table", "target_table", "catalog_name", "lakewright_secret_notes"] },
      { type: "include", path: STAGE_SUPPORT_PATH },
      ...cells.map(convert),
    ],
  };
}
