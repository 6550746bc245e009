// Writes docs/reference/definitions.md from the schemas that check the definitions. With --check, fails if it is stale.
import { execFileSync } from "node:child_process";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";
import "./tools.mjs";

const PAGE = "docs/reference/definitions.md";
const INTRODUCTION = `# Definitions

Every key of \`lakewright.yml\` and of each kind of entity. An unknown key is an error.

An entity is one YAML file in the models folder, named after it. Its kind is its \`kind:\` key, or else the nearest
folder called \`formats\`, \`exports\`, \`tables\`, \`dimensions\` or \`facts\`. Below, \`a.b\` is the key \`b\` inside \`a\`,
\`a[].b\` is \`b\` in each item of the list \`a\`, and \`<name>\` is a name of your choice.

\`lakewright init\` writes the same information as JSON Schemas to \`.vscode/lakewright/\` and names them in
\`.vscode/settings.json\`, which gives completion and hover text in VS Code with the YAML extension. Run it again after an
upgrade. In another editor that uses the YAML language server, or for a file outside its kind's folder, start the file
with \`# yaml-language-server: $schema=<path to the schema>\`. The schemas check shape only: \`lakewright validate\` also
checks names, types and SQL.

\`node scripts/reference.mjs\` writes this page from the schemas in \`src/project/\`.`;

const WORDS = { string: "text", integer: "whole number", boolean: "true or false", object: "map" };

const optionsOf = (schema) => (schema.anyOf ?? schema.oneOf)?.flatMap(optionsOf) ?? [schema];
const code = (value) =>
  `\`${typeof value === "string" && /^[\w./-]{2,}$/.test(value) ? value : JSON.stringify(value)}\``;

function valuesOf(schema) {
  const words = optionsOf(schema).flatMap((option) => {
    if (option.enum || "const" in option) return (option.enum ?? [option.const]).map(code);
    if (option.properties?.secret) return "`{ secret: name }`";
    const inner = option.type === "array" ? [option.items].flat()[0] : option.additionalProperties;
    if (!inner || Object.keys(inner).length === 0)
      return [option.type ?? "any"].flat().map((type) => WORDS[type] ?? type);
    const each = valuesOf(inner).replace(/\bmap\b/, "maps");
    return `${option.type === "array" ? "list" : "map"} of ${each.includes(", ") ? `(${each})` : each}`;
  });
  return [...new Set(words)].join(", ");
}

/** A row for each key in `schema`, at any depth. */
function keysOf(schema, path = "") {
  return optionsOf(schema).flatMap(({ properties = {}, required = [], items, additionalProperties: values }) => {
    if (properties.secret || properties.platform) return path ? [] : rowsOf(properties, required, path);
    return [
      ...rowsOf(properties, required, path),
      ...(items ? keysOf(items, `${path}[]`) : []),
      ...(values ? keysOf(values, `${path}.<name>`) : []),
    ];
  });
}

function rowsOf(properties, required, path) {
  return Object.entries(properties).flatMap(([name, schema]) => {
    const key = path ? `${path}.${name}` : name;
    const hasDefault = "default" in schema && !/^(\[\]|\{.*\})$/.test(JSON.stringify(schema.default));
    const fallback = required.includes(name) ? "required" : hasDefault ? code(schema.default) : "";
    const described = schema.description ?? optionsOf(schema).find((option) => option.description)?.description ?? "";
    const cells = [`\`${key}\``, valuesOf(schema), fallback, described.replace(/[<*]/g, "\\$&")];
    return [`| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`, ...keysOf(schema, key)];
  });
}

function section(title, rows, lead = "") {
  const table = ["| Key | Takes | Default | Meaning |", "|---|---|---|---|", ...new Set(rows)].join("\n");
  return [`## ${title}`, lead, rows.length > 0 && table].filter(Boolean).join("\n\n");
}

/** Rows that all of a group's members have are listed once, under the group's title. */
function sections(members, groups) {
  const rest = new Map(members);
  const shared = groups.map(([title, names]) => {
    const rows = rest.get(names[0]).filter((row) => names.every((name) => rest.get(name).includes(row)));
    for (const name of names)
      rest.set(
        name,
        rest.get(name).filter((row) => !rows.includes(row)),
      );
    return section(title, rows);
  });
  const own = [...rest].map(([name, rows]) => {
    const links = groups
      .filter(([, names]) => names.includes(name))
      .map(([title]) => `[${title.toLowerCase()}](#${title.toLowerCase().replaceAll(",", "").replaceAll(" ", "-")})`);
    const lead = `It takes the keys of ${links.join("; ")}${rows.length > 0 ? "; and these" : ""}.`;
    return section(
      name.replace(/./, (first) => first.toUpperCase()),
      rows,
      lead,
    );
  });
  return [...shared, ...own];
}

function referencePage([project, ...kinds]) {
  const targets = optionsOf(project.schema.properties.targets.additionalProperties).map((schema) => [
    `${schema.properties.platform.const} target`,
    keysOf(schema),
  ]);
  const entities = kinds.map(({ name, schema }) => [name, keysOf(schema)]);
  const namesOf = (members) => members.map(([name]) => name);
  const parts = [
    INTRODUCTION,
    section("The project file", keysOf(project.schema)),
    ...sections(targets, [["Every target", namesOf(targets)]]),
    ...sections(entities, [
      ["Every entity", namesOf(entities)],
      ["Entities that load one table", ["format", "table", "dimension", "fact"]],
      ["Entities with a stage", ["table", "dimension", "fact"]],
    ]),
  ];
  return `${parts.join("\n\n")}\n`;
}

const outfile = resolve(`.lakewright/reference-${process.pid}.mjs`);
await build({
  entryPoints: ["src/project/editor-schemas.ts"],
  outfile,
  bundle: true,
  format: "esm",
  platform: "node",
  packages: "external",
});
const { editorSchemas } = await import(pathToFileURL(outfile)).finally(() => rmSync(outfile));
const page = execFileSync(
  process.execPath,
  ["node_modules/@biomejs/biome/bin/biome", "format", `--stdin-file-path=${PAGE}`],
  {
    input: referencePage(editorSchemas()),
    encoding: "utf8",
  },
);
if (!process.argv.includes("--check")) writeFileSync(PAGE, page);
else if (readFileSync(PAGE, "utf8") !== page) {
  console.error(`${PAGE} is stale. Run: node scripts/reference.mjs`);
  process.exitCode = 1;
}
