/** How each platform's doctor turns a check into a finding. */
import { LakewrightError, messageOf } from "../errors.ts";
import type { Finding } from "./workspace.ts";

/** Text is good news. */
export type Diagnosis = string | Omit<Finding, "check">;

export function findingOf(check: string, diagnosis: Diagnosis): Finding {
  return typeof diagnosis === "string" ? { check, status: "ok", message: diagnosis } : { check, ...diagnosis };
}

export function failedFinding(check: string, error: unknown): Finding {
  const hint = error instanceof LakewrightError ? error.hint : undefined;
  return { check, status: "failed", message: messageOf(error), hint };
}

/** A check that throws has failed. */
export async function runCheck(check: string, look: () => Diagnosis | Promise<Diagnosis>): Promise<Finding> {
  try {
    return findingOf(check, await look());
  } catch (error) {
    return failedFinding(check, error);
  }
}
