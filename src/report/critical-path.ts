import type { StepResult } from "../contract/results.ts";

type Timed = Pick<StepResult, "name" | "needs" | "seconds">;

/** The chain of steps, each needing the one before, that took longest: no parallelism makes the run shorter than it. */
export function criticalPath(steps: Timed[]): string[] {
  const links = new Map(
    steps.map((step) => [step.name, { step, next: [] as string[], awaited: 0, lead: 0, after: "" }]),
  );
  for (const link of links.values()) {
    const needs = link.step.needs.flatMap((name) => links.get(name) ?? []);
    for (const need of needs) need.next.push(link.step.name);
    link.awaited = needs.length;
  }
  const ready = [...links.values()].filter(({ awaited }) => awaited === 0);
  let last = { name: "", seconds: 0 };
  for (const { step, next, lead } of ready) {
    const seconds = lead + step.seconds;
    if (seconds > last.seconds) last = { name: step.name, seconds };
    for (const link of next.flatMap((name) => links.get(name) ?? [])) {
      if (seconds >= link.lead) Object.assign(link, { lead: seconds, after: step.name });
      if (--link.awaited === 0) ready.push(link);
    }
  }
  const path = [];
  for (let link = links.get(last.name); link; link = links.get(link.after)) path.push(link.step.name);
  return path.reverse();
}
