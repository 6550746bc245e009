import { z } from "zod";
import { type FileType, textFields } from "./file-type.ts";

export const json: FileType = {
  label: "JSON",
  summary: "json for an array or JSON Lines",
  extensions: [".json", ".jsonl", ".ndjson"],
  sampleHint: "It must be an array of objects, or one object on each line.",
  dialect: z.strictObject(textFields).describe("How the texts in a JSON file are written."),
  dialectClass: "TextDialect",
  isNested: true,
};
