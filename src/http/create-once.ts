import { setTimeout as sleep } from "node:timers/promises";
import { LostReply } from "./errors.ts";
import { backoffMs } from "./waiting.ts";

const MAX_ATTEMPTS = 3;
const LOOKS = 6;

/** Makes something whose creation is not safe to repeat. After a lost reply it looks, allowing for lag, before it tries again. */
export async function createOnce<T>(create: () => Promise<T>, find: () => Promise<T | undefined>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await create();
    } catch (error) {
      if (!(error instanceof LostReply)) throw error;
      for (let look = 0; look < LOOKS; look++) {
        await sleep(backoffMs(look));
        const found = await find();
        if (found !== undefined) return found;
      }
      if (attempt === MAX_ATTEMPTS) throw error;
    }
  }
}
