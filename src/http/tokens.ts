/** Bearer tokens that are fetched once for all callers, and renewed before they expire. */

export interface Token {
  value: string;
  /** Epoch milliseconds. Infinity for a token that cannot be renewed. */
  expiresAt: number;
}

const RENEW_EARLY_MS = 120_000;

export class Tokens {
  readonly #fetch: () => Promise<Token>;
  #current: { value: string; renewAt: number } | undefined;
  #fetching: Promise<string> | undefined;

  constructor(fetch: () => Promise<Token>) {
    this.#fetch = fetch;
  }

  async get(): Promise<string> {
    if (this.#current && Date.now() < this.#current.renewAt) return this.#current.value;
    this.#fetching ??= this.#renew().finally(() => {
      this.#fetching = undefined;
    });
    return this.#fetching;
  }

  /** Called when a service has refused `value`. True if there is now another token to try. */
  async replace(value: string): Promise<boolean> {
    if (this.#current?.value === value) this.#current = undefined;
    return (await this.get()) !== value;
  }

  async #renew(): Promise<string> {
    const { value, expiresAt } = await this.#fetch();
    this.#current = { value, renewAt: expiresAt - Math.min(RENEW_EARLY_MS, (expiresAt - Date.now()) / 2) };
    return value;
  }
}
