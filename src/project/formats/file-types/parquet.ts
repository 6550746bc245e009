import { z } from "zod";
import { type FileType, spellingFields } from "./file-type.ts";

export const PYARROW = { name: "pyarrow", version: "22.0.0" };

export const parquet: FileType = {
  label: "Parquet",
  summary: "parquet",
  extensions: [".parquet", ".pq"],
  sampleHint: "It must be one whole Parquet file.",
  dialect: z.strictObject(spellingFields).describe("How the texts in a Parquet file are written."),
  dialectClass: "FileDialect",
  package: PYARROW,
  isNested: true,
  hasBinary: true,
};
