/** How each platform's doctor turns a check into a finding. */
import { LakewrightError, messageOf } from "../errors.ts";
import type { Finding } from "./workspace.ts";

/** Text is good news. */
export type Verdict = string | Omit<Finding, "check">;

export function findingOf(check: string, verdict: Verdict): Finding {
  return typeof verdict === "string" ? { check, status: "ok", message: verdict } : { check, ...verdict };
}

export function failedFinding(check: string, error: unknown): Finding {
  const hint = error instanceof LakewrightError ? error.hint : undefined;
  return { check, status: "failed", message: messageOf(error), hint };
}

/** A check that throws has failed. */
export async function runCheck(check: string, look: () => Verdict | Promise<Verdict>): Promise<Finding> {
  try {
    return findingOf(check, await look());
  } catch (error) {
    return failedFinding(check, error);
  }
}
