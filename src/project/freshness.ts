/** `freshness`: how long a format or an export may go without bringing rows. */
import { z } from "zod";
import { secondsOf } from "./fields.ts";

/** In seconds. */
export interface FreshnessLimits {
  warn?: number | undefined;
  fail?: number | undefined;
}

const NOT_A_LENGTH = "this is not a length of time\nWrite a number above 0 and s, m, h or d, as in 26h.";
const length = z.string({ error: NOT_A_LENGTH }).regex(/^[1-9]\d{0,5}[smhd]$/, NOT_A_LENGTH);

export const freshnessField = z
  .strictObject({
    warn: length.optional().describe("After this long without rows, a run warns and notifies, as in 26h."),
    fail: length.optional().describe("After this long, the run also counts as failed. Its steps still run."),
  })
  .refine(({ warn, fail }) => warn || fail, "freshness needs a limit\nWrite { warn: 26h }, { fail: 3d } or both.")
  .refine(
    ({ warn, fail }) => !(warn && fail && secondsOf(warn) > secondsOf(fail)),
    "warn is longer than fail, so it would never warn\nShorten warn, or remove it.",
  )
  .optional()
  .describe("How long it may go without bringing rows.");

/** The key of an entity, which is absent where its definition has none. */
export function readFreshness(written: z.output<typeof freshnessField>): { freshness?: FreshnessLimits } {
  const seconds = (limit: string | undefined) => (limit ? secondsOf(limit) : undefined);
  return written ? { freshness: { warn: seconds(written.warn), fail: seconds(written.fail) } } : {};
}
