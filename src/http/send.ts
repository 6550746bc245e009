/** One attempt at a request. The only file that knows axios, whose errors carry the request's headers. */
import { Readable } from "node:stream";
import axios from "axios";
import { parseJson, writeJson } from "./json.ts";

/** Those that are undefined are not sent. */
export type Fields = Record<string, string | undefined>;

export interface Request {
  method: "GET" | "HEAD" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** Appended to the base URL, already percent-encoded. An absolute URL must have the base URL's origin. */
  path: string;
  query?: Record<string, string | number | boolean | undefined> | undefined;
  headers?: Record<string, string> | undefined;
  json?: unknown;
  form?: Fields | undefined;
  /** A stream is opened anew for each attempt. */
  body?: string | Buffer | { open(): Readable; length: number } | undefined;
  /** Whether sending it twice does no harm. Default: true for every method but POST and PATCH. */
  repeatable?: boolean | undefined;
  /** Statuses to return instead of throwing, such as 404. */
  allow?: number[] | undefined;
  /** The reply is a file's content, so it is not parsed. */
  raw?: boolean | undefined;
  /** How long the service may be silent. Default: a minute. */
  timeoutMs?: number | undefined;
  /** How long to go on trying. Default: see `retryBudgetMs`. */
  retryMs?: number | undefined;
}

export interface Reply<T = unknown> {
  status: number;
  /** By lower-case name. */
  headers: Record<string, string | undefined>;
  text: string;
  /** The parsed JSON, with integers past 2^53 as strings. Undefined where the text is not JSON. */
  body: T;
}

export interface NoReply {
  code: string;
  /** False where the connection was never made, so that the service cannot have acted. */
  mayHaveArrived: boolean;
}

const NEVER_CONNECTED = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|EHOSTUNREACH|ENETUNREACH)$|CERT|SSL|TLS|SIGNATURE/;

export const isLoopback = ({ hostname }: URL): boolean => ["127.0.0.1", "[::1]", "localhost"].includes(hostname);

const definedIn = (fields: Fields) =>
  Object.entries(fields).filter((field): field is [string, string] => field[1] !== undefined);

function payload({ json, form, body }: Request): { data: Buffer | Readable | undefined; headers: object } {
  const typed = (data: string | Buffer, type: string) => ({
    data: Buffer.from(data),
    headers: { "content-type": type },
  });
  if (json !== undefined) return typed(writeJson(json), "application/json");
  if (form) return typed(new URLSearchParams(definedIn(form)).toString(), "application/x-www-form-urlencoded");
  if (body === undefined) return { data: undefined, headers: { "content-type": false } };
  if (typeof body === "string" || Buffer.isBuffer(body)) return typed(body, "application/octet-stream");
  return { data: body.open(), headers: { "content-type": "application/octet-stream", "content-length": body.length } };
}

export async function send(url: URL, request: Request, headers: Fields): Promise<Reply | NoReply> {
  const { data, headers: described } = payload(request);
  const silence = new AbortController();
  const timer = setTimeout(() => silence.abort(), request.timeoutMs ?? 60_000);
  try {
    const reply = await axios.request<Buffer>({
      url: url.href,
      method: request.method,
      data,
      headers: { ...described, ...headers },
      responseType: "arraybuffer",
      validateStatus: null,
      maxRedirects: 0,
      signal: silence.signal,
      onUploadProgress: data instanceof Readable ? () => void timer.refresh() : undefined,
      proxy: isLoopback(url) ? false : undefined,
    });
    const text = reply.data.toString("utf8");
    const named = Object.entries(reply.headers).map(([name, value]) => [name.toLowerCase(), String(value)]);
    const body = request.raw && reply.status < 300 ? undefined : parseJson(text);
    return { status: reply.status, headers: Object.fromEntries(named), text, body };
  } catch (error) {
    const code = silence.signal.aborted ? "no answer in time" : ((error as { code?: string }).code ?? "no reply");
    return { code, mayHaveArrived: !NEVER_CONNECTED.test(code) };
  } finally {
    clearTimeout(timer);
    if (data instanceof Readable) data.destroy();
  }
}
