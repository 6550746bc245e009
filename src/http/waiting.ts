/** How long to wait between attempts, and for how long to go on. */
import { setTimeout as sleep } from "node:timers/promises";
import { LakewrightError } from "../errors.ts";

/** How long one request is tried again. LAKEWRIGHT_RETRY_SECONDS overrides the default of five minutes. */
export function retryBudgetMs(): number {
  const seconds = Number(process.env.LAKEWRIGHT_RETRY_SECONDS || Number.NaN);
  return (seconds >= 0 ? seconds : 300) * 1000;
}

/** From 50 ms, doubling up to `maxMs`, with jitter so that parallel callers spread out. */
export const backoffMs = (attempt: number, maxMs = 10_000): number =>
  Math.min(maxMs, 50 * 2 ** attempt) * (0.75 + Math.random() / 4);

/** Retry-After holds seconds or a date. */
export function retryAfterMs(headers: Record<string, string | undefined>): number | undefined {
  const value = headers["retry-after"]?.trim();
  if (!value) return undefined;
  const wait = /^\d+(\.\d+)?$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now();
  return Number.isNaN(wait) ? undefined : Math.max(0, wait);
}

/** Follows a long-running operation up to a deadline. `look` gives `{ done }`, or says how long to wait. */
export async function waitFor<T>(
  what: string,
  deadlineMs: number,
  look: () => Promise<{ done: T } | { waitMs?: number | undefined }>,
): Promise<T> {
  const end = Date.now() + deadlineMs;
  for (let attempt = 0; ; attempt++) {
    const seen = await look();
    if ("done" in seen) return seen.done;
    if (Date.now() >= end) {
      const message = `${what} was still going on after ${Math.round(deadlineMs / 1000)} seconds`;
      throw new LakewrightError(message, "It may yet finish. Run the command again.");
    }
    await sleep(Math.min(seen.waitMs ?? backoffMs(attempt, 5000), end - Date.now()));
  }
}

/** Every page of a listing. Only a missing token ends it: a short or empty page does not. */
export async function allPages<T>(
  page: (token: string | undefined) => Promise<{ items: T[] | undefined; next: string | null | undefined }>,
): Promise<T[]> {
  const pages: T[][] = [];
  const seen = new Set<string>();
  for (let token: string | undefined; ; ) {
    const { items = [], next } = await page(token);
    pages.push(items);
    if (!next) return pages.flat();
    if (seen.has(next)) throw new LakewrightError("a listing came back to a page that it had already given");
    seen.add(next);
    token = next;
  }
}
