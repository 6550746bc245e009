/** Live progress on standard error: a list that redraws on a terminal, plain lines anywhere else. */
import type { RunResult, StepResult } from "../contract/results.ts";
import type { Project } from "../project/load-project.ts";
import { alignColumns, printable, say } from "./output.ts";
import { colorOf, countsOf } from "./show-run.ts";

export interface Progress {
  update(result: RunResult): void;
  /** Prints a line above the list. */
  say(line: string): void;
  end(): void;
}

export function showProgress(project?: Project): Progress {
  return process.stderr.isTTY && process.env.TERM !== "dumb" ? liveList(project) : plainLines(project);
}

const hasEnded = ({ status }: StepResult) => status !== "waiting" && status !== "running";

function plainLines(project?: Project): Progress {
  const shown = new Map<string, string>();
  return {
    update({ steps }) {
      let done = steps.filter((step) => hasEnded(step) && shown.get(step.name) === step.status).length;
      for (const step of steps.filter(({ name, status }) => status !== "waiting" && shown.get(name) !== status)) {
        shown.set(step.name, step.status);
        const outcome = [`${step.status} in ${step.seconds.toFixed(1)} s`, countsOf(step, steps, project)]
          .filter(Boolean)
          .join(": ");
        say(printable(hasEnded(step) ? `[${++done}/${steps.length}] ${step.name} ${outcome}` : `${step.name} started`));
      }
    },
    say,
    end() {},
  };
}

function liveList(project?: Project): Progress {
  const out = process.stderr;
  let height = 0;
  const erase = () => (height > 0 ? `\x1b[${height}F\x1b[J` : "");
  const clear = () => {
    out.write(erase());
    height = 0;
  };
  return {
    update({ steps }) {
      const sortKey = (step: StepResult) =>
        hasEnded(step) ? `0${step.ended_at}` : step.status === "running" ? `1${step.started_at}` : "2";
      const ordered = [...steps].sort((a, b) => sortKey(a).localeCompare(sortKey(b), "en"));
      const room = Math.max(3, (out.rows || 24) - 3);
      const start = Math.max(0, ordered.findLastIndex(({ status }) => status !== "waiting") + 1 - room);
      const visible = ordered.slice(start, start + room);
      const seconds = (step: StepResult) =>
        step.status === "running" ? Math.max(0, Date.now() - Date.parse(step.started_at ?? "")) / 1000 : step.seconds;
      const rows = visible.map((step) => [
        step.status.padEnd(9),
        printable(step.name),
        step.started_at ? `${seconds(step).toFixed(1)} s` : "",
        countsOf(step, steps, project),
      ]);
      const lines = alignColumns(rows, [2]).map((line) =>
        line.slice(0, (out.columns || 80) - 1).replace(/^\w+/, (status) => colorOf(status)(status)),
      );
      out.write(`${erase()}${[...lines, `${steps.filter(hasEnded).length} of ${steps.length} done`].join("\n")}\n`);
      height = lines.length + 1;
    },
    say(line) {
      clear();
      say(line);
    },
    end: clear,
  };
}
