import type { z } from "zod";
import type { Location, Report } from "./diagnostics.ts";
import type { commonFields } from "./fields.ts";
import type { FreshnessLimits } from "./freshness.ts";
import type { Macros } from "./macros.ts";
import { readPersonal } from "./personal/marks.ts";
import { type Serving, servingOfEntity } from "./serving/read-serving.ts";
import { refuseTodo } from "./todo.ts";
import type { KeyPath, Source } from "./yaml-source.ts";

export type Variables = Record<string, string | number | boolean>;

/** A name, and where it was written. */
export interface Mention {
  name: string;
  at: Location;
}

export interface Read extends Mention {
  /** True where the reader need not wait if that would make a cycle: it then sees the table as the last run left it. */
  yields?: boolean;
  byCheck?: boolean;
}

export interface Write extends Mention {
  /** Other entities may write the table too, if they all give the same use here. */
  sharedAs?: "rows" | "quarantine";
}

/** What the graph needs to know of any entity. Table names are lower-case `schema.table`. */
export interface EntityBase {
  name: string;
  /** The file that defines it, relative to the project folder. */
  file: string;
  description: string | undefined;
  tags: string[];
  timeout: number | undefined;
  /** Tables and views that it writes, its main table first. A name ending in `*` stands for all that start that way. */
  writes: Write[];
  /** Tables that it reads; a three-part name may be in another catalog. */
  reads: Read[];
  /** Entities or tables that it waits for without reading. */
  dependsOn: Mention[];
  /** Project variables that it uses. */
  variables: string[];
  /** The entity whose step does this one's work, together with that of its other parts. */
  partOf?: string;
  /** Of a format or an export. */
  freshness?: FreshnessLimits;
  /** By column, what the definition says under `personal`. */
  personal?: Record<string, boolean>;
  /** Its `grants` and `after`. */
  serving?: Serving;
}

/** One definition on its way to becoming an entity. */
export interface Definition {
  name: string;
  file: string;
  root: string;
  source: Source;
  vars: Variables;
  /** Absent where the definition is not read from a project's files. */
  macros?: Macros;
  /** Files of the same name beside it, such as its stage. */
  siblings: string[];
  /** Tells the loader that a file belongs to this definition. */
  markUsed(file: string): void;
  report: Report;
  /** Reports a fault at a key of this definition. */
  fault(path: KeyPath, message: string, hint: string): void;
}

/** How one kind of entity is read. */
export interface Kind<E extends EntityBase> {
  kind: string;
  folder: string;
  schema: z.ZodType;
  define(definition: Definition): E | undefined;
  /** Further entities that the same definition brings. */
  partsOf?(entity: E): E[];
  /** Another sort of file in the kind's folder that holds definitions, each given in the shape of the YAML. */
  catalogFiles?: {
    pattern: RegExp;
    read(file: string, text: string, report: Report): { name: string; source: Source }[];
  };
  /** Checks that need the other entities. It may complete the entity, for instance by adding to `reads`. */
  link?(entity: E, all: ReadonlyMap<string, EntityBase>, report: Report): void;
}

/** The parts of an entity that come from the common keys. */
export function entityBase(input: z.output<z.ZodObject<typeof commonFields>>, definition: Definition): EntityBase {
  refuseTodo(input.todo, definition.source, definition.report);
  return {
    name: definition.name,
    file: definition.file,
    description: input.description,
    tags: input.tags,
    timeout: input.timeout,
    writes: [],
    reads: [],
    dependsOn: (input.depends_on ?? []).map((name, index) => ({
      name,
      at: definition.source.locate(["depends_on", index]),
    })),
    variables: [],
    ...readPersonal(input),
    ...servingOfEntity(input, definition.source.locate),
  };
}
