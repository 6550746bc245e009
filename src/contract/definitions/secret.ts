import { z } from "zod";

export const secret = z.strictObject({
  secret: z
    .string()
    .regex(/^[\w.-]+$/, "this is not a valid name for a secret\nUse letters, digits, and - _ or a dot.")
    .describe("The secret's name in the secret scope or Key Vault; locally, LAKEWRIGHT_SECRET_<NAME>."),
});
