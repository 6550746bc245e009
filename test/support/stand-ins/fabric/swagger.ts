/** Checks requests against Microsoft's published API description, where a copy lies beside the checkout. */
import { existsSync, readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";

const SWAGGER = resolve(
  process.env.LAKEWRIGHT_TEST_FABRIC_SWAGGER ??
    join(import.meta.dirname, "../../../../../shared/contracts/fabric-swagger"),
);
export const hasSwagger = existsSync(SWAGGER);
export const NO_SWAGGER = `needs microsoft/fabric-rest-api-specs in ${SWAGGER}`;

const FORMATS = {
  uuid: /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i,
  "date-time": /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$/,
  uri: /^\w+:\/\/\S+$/,
};
const TYPES = {
  string: (value) => typeof value === "string",
  boolean: (value) => typeof value === "boolean",
  number: (value) => typeof value === "number",
  integer: Number.isInteger,
  array: Array.isArray,
  object: (value) => value !== null && typeof value === "object" && !Array.isArray(value),
};

const documents = new Map();
function load(file) {
  if (!documents.has(file)) documents.set(file, JSON.parse(readFileSync(file, "utf8").replace(/^\uFEFF/, "")));
  return documents.get(file);
}

/** A node is a schema and the file that its references start from. */
function follow({ schema, file }) {
  if (!schema.$ref) return { schema, file };
  const [path, pointer] = schema.$ref.split("#/");
  const next = path ? resolve(dirname(file), path) : file;
  return follow({ schema: pointer.split("/").reduce((part, key) => part[key], load(next)), file: next });
}

function lineage(node) {
  const { schema, file } = follow(node);
  return [{ schema, file }, ...(schema.allOf ?? []).flatMap((parent) => lineage({ schema: parent, file }))];
}

/** The subtype that a value's discriminator names. */
function narrow(node, value) {
  const base = follow(node);
  const tag = base.schema.discriminator && value?.[base.schema.discriminator];
  const subtype = Object.values(tag ? load(base.file).definitions : {}).find(
    (schema) =>
      schema["x-ms-discriminator-value"] === tag &&
      lineage({ schema, file: base.file }).some((parent) => parent.schema === base.schema),
  );
  return subtype ? { schema: subtype, file: base.file } : base;
}

/** Stricter than the description: a field that it does not name is a fault. */
function* faults(node, value, at) {
  const parts = lineage(narrow(node, value));
  const properties = new Map();
  for (const { schema, file } of parts) {
    if (schema.type && !TYPES[schema.type](value)) return yield `${at} is not of type ${schema.type}`;
    if (schema.enum && !schema.enum.includes(value)) yield `${at} cannot be ${value}`;
    if (FORMATS[schema.format]?.test(value) === false) yield `${at} is not a ${schema.format}`;
    if (value < schema.minimum || value > schema.maximum) yield `${at} is out of range`;
    if (value?.length < schema.minItems || value?.length > schema.maxItems) yield `${at} has ${value.length} items`;
    for (const name of schema.required ?? []) if (value?.[name] === undefined) yield `${at}.${name} is missing`;
    for (const [name, inner] of Object.entries(schema.properties ?? {})) properties.set(name, { schema: inner, file });
    if (schema.items) for (const item of value) yield* faults({ schema: schema.items, file }, item, `${at}[]`);
  }
  for (const [name, inner] of Object.entries(properties.size > 0 ? value : {})) {
    if (properties.has(name)) yield* faults(properties.get(name), inner, `${at}.${name}`);
    else yield `${at}.${name} is unknown`;
  }
}

let operations = null;
function allOperations() {
  operations ??= ["platform", "notebook", "lakehouse", "spark", "sqlEndpoint"].flatMap((folder) => {
    const file = join(SWAGGER, folder, "swagger.json");
    return Object.entries(load(file).paths).flatMap(([template, methods]) => {
      const source = template
        .replace(/\?.*/, "")
        .replace(/\{(\w+)\}/g, (_, name) => `(?<${name}>${name === "shortcutPath" ? ".+" : "[^/]+"})`);
      const pattern = new RegExp(`^${source}$`);
      return Object.entries(methods).map(([method, { parameters = [] }]) => ({ method, pattern, parameters, file }));
    });
  });
  return operations;
}

function* requestFaults({ pattern, parameters, file }, { path, query, json }) {
  const declared = parameters.map((schema) => follow({ schema, file }));
  const given = { path: pattern.exec(path).groups ?? {}, query };
  for (const { schema: parameter, file } of declared) {
    const value = parameter.in === "body" ? json : given[parameter.in]?.[parameter.name];
    const { required, ...schema } = parameter;
    if (value === undefined) {
      if (required) yield `${parameter.name} is missing`;
    } else if (parameter.in === "body") yield* faults({ schema: parameter.schema, file }, value, "body");
    else if (schema.type === "string") yield* faults({ schema, file }, value, parameter.name);
  }
  for (const name of Object.keys(query))
    if (!declared.some(({ schema }) => schema.in === "query" && schema.name === name)) yield `?${name} is unknown`;
  if (json !== undefined && !declared.some(({ schema }) => schema.in === "body")) yield "it takes no body";
}

/** What is wrong with a request; nothing if any operation of its route accepts it. `path` is without /v1. */
export function swaggerFaults(request) {
  const verdicts = allOperations()
    .filter(({ method, pattern }) => method === request.method.toLowerCase() && pattern.test(request.path))
    .map((operation) => [...requestFaults(operation, request)]);
  return verdicts.sort((a, b) => a.length - b.length)[0] ?? ["there is no such route"];
}
