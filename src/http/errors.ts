/** What the HTTP door throws. These errors hold text only: never a request, a header or a cause. */
import { LakewrightError } from "../errors.ts";

/** A service's own account of a refusal. */
export interface Refusal {
  status: number;
  /** The service's error code, or empty. */
  code: string;
  detail: string;
}

/** The service answered, and the answer was no. */
export class HttpError extends LakewrightError implements Refusal {
  readonly status: number;
  readonly code: string;
  readonly detail: string;

  constructor(message: string, { status, code, detail }: Refusal, hint?: string) {
    super(message, hint);
    this.status = status;
    this.code = code;
    this.detail = detail;
  }
}

/** A request that is not safe to repeat may or may not have taken effect. Look before sending it again. */
export class LostReply extends LakewrightError {}

export const hasStatus = (error: unknown, ...statuses: number[]): error is HttpError =>
  error instanceof HttpError && statuses.includes(error.status);

const MAX_DETAIL_CHARACTERS = 600;

const asText = (value: unknown) => (typeof value === "string" || typeof value === "number" ? String(value) : "");

/** Reads the error bodies of Databricks, Fabric, Azure Storage and OAuth, and plain text and HTML. */
export function readRefusal(body: unknown, text: string): Omit<Refusal, "status"> {
  if (body && typeof body === "object") {
    const outer = body as Record<string, unknown>;
    const fields = outer.error && typeof outer.error === "object" ? (outer.error as typeof outer) : outer;
    const detail = asText(fields.message ?? fields.error_description);
    const code = asText(fields.error_code ?? fields.errorCode ?? fields.code ?? (detail ? fields.error : ""));
    return { code, detail: detail || asText(fields.error) };
  }
  const shown = /<pre>(.*?)<\/pre>/is.exec(text)?.[1] ?? /<title>(.*?)<\/title>/is.exec(text)?.[1] ?? text;
  const [, code = "", detail = ""] = /^(?:([A-Z_]+): )?(.*)$/s.exec(shown.replace(/<[^<>]*>/g, " ").trim()) ?? [];
  return { code, detail };
}

/** One bounded line without the given secrets, which a service may echo. */
export function safeLine(text: string, secrets: Iterable<string>): string {
  let safe = text;
  for (const secret of secrets) if (secret) safe = safe.replaceAll(secret, "[hidden]");
  const line = safe.replace(/[\s\p{Cc}]+/gu, " ").trim();
  return line.length > MAX_DETAIL_CHARACTERS ? `${line.slice(0, MAX_DETAIL_CHARACTERS)}…` : line;
}
