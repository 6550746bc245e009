/** The ways in which rows enter a table. */
import { z } from "zod";

export const LoadRule = z.enum(["merge", "append", "replace", "replace_by"]);
export type LoadRule = z.infer<typeof LoadRule>;
