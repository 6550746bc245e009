/** Saved jobs, through the Jobs API. */
import type { HttpClient } from "../../http/client.ts";
import { createOnce } from "../../http/create-once.ts";
import { hasStatus } from "../../http/errors.ts";
import { allPages } from "../../http/waiting.ts";
import type { Say } from "../../say.ts";
import type { ItemRef, LiveItem } from "../workspace.ts";
import { isMissing } from "./connection.ts";
import { JOB_TAG } from "./job-settings.ts";
import { type JobSettings, jobText } from "./job-text.ts";

export const JOBS_API = "/api/2.2/jobs";

interface Job {
  job_id: number | string;
  created_time?: number;
  settings: JobSettings;
}

export class Jobs {
  readonly #http: HttpClient;
  readonly #say: Say;

  constructor(http: HttpClient, say: Say) {
    this.#http = http;
    this.#say = say;
  }

  /** Names are not unique, so this is the oldest job of that name which carries our tag. */
  async find(name: string): Promise<string | undefined> {
    const jobs = await allPages(async (page_token) => {
      const query = { name, limit: 100, page_token };
      const page = await this.#http.get<{ jobs?: Job[]; next_page_token?: string }>(`${JOBS_API}/list`, query);
      return { items: page.jobs, next: page.next_page_token };
    });
    const ours = jobs.filter(({ settings }) => settings.tags?.[JOB_TAG] !== undefined);
    return ours.sort((a, b) => (a.created_time ?? 0) - (b.created_time ?? 0))[0]?.job_id.toString();
  }

  async read({ name, id }: ItemRef): Promise<LiveItem | undefined> {
    const known = id && (await this.#get(id, name));
    if (known) return known;
    const found = await this.find(name);
    return found ? this.#get(found, name) : undefined;
  }

  async write(settings: JobSettings, existing: LiveItem | undefined): Promise<string> {
    if (existing) {
      const json = { job_id: BigInt(existing.id), new_settings: settings };
      await this.#http.request({ method: "POST", path: `${JOBS_API}/reset`, json, repeatable: true });
      return existing.id;
    }
    const create = () => this.#http.request<Job>({ method: "POST", path: `${JOBS_API}/create`, json: settings });
    return createOnce(
      async () => String((await create()).body.job_id),
      () => this.find(settings.name),
    );
  }

  async remove({ id }: LiveItem): Promise<void> {
    await this.#http
      .request({ method: "POST", path: `${JOBS_API}/delete`, json: { job_id: BigInt(id) }, repeatable: true })
      .catch((error) => (isMissing(error) ? undefined : Promise.reject(error)));
  }

  /** The first page will do: ours have one task, so a job with a second page already differs. */
  async #get(id: string, name: string): Promise<LiveItem | undefined> {
    try {
      const { settings } = await this.#http.get<Job>(`${JOBS_API}/get`, { job_id: id });
      const renamed = settings.name.toLowerCase() !== name.toLowerCase();
      return { kind: "job", id, name: renamed ? name : settings.name, content: jobText(settings) };
    } catch (error) {
      // Rights are checked before existence, so only an admin is told that a job is gone.
      if (hasStatus(error, 403)) this.#say(`The job ${name} (${id}) was deleted, or you have no right to see it.`);
      else if (!isMissing(error)) throw error;
      return undefined;
    }
  }
}
