// Zod schemas as Python 3.10: a TypedDict for each object, and an alias for any other schema that is exported.

const WIDTH = 120;
const KEYWORDS = new Set(["as", "class", "from", "global", "import", "in", "is", "lambda", "pass", "with"]);
const SCALARS = { string: "str", boolean: "bool", null: "None", unknown: "object" };

const docstring = (text, indent = "") => (text ? [`${indent}"""${text.replace(/"$/, '" ')}"""`] : []);
const pascalCase = (key) => key.replace(/(?:^|_)(\w)/g, (_, letter) => letter.toUpperCase());
const isSchema = (value) => value?.def?.type !== undefined;

/** By file name, the text of each module. `modules` have a name, a summary, and their exports as pairs. */
export function pythonPackage(modules) {
  // By definition, which `describe` keeps and `optional` wraps, so that a schema is known wherever it is used.
  const named = new Map();
  for (const { name: module, exported } of modules)
    for (const [name, schema] of exported.filter(([, value]) => isSchema(value)))
      named.set(schema.def, { module, schema, name: schema.meta()?.python ?? name });
  const summary = "All that crosses to the command line or is kept between runs. Generated from src/contract.";
  return new Map([
    ["__init__.py", `${docstring(summary)}\n`],
    ...modules.map((module) => [`${module.name}.py`, new PythonModule(module, named).text()]),
  ]);
}

class PythonModule {
  #blocks = [];
  #defined = new Set();
  #imports = new Map();

  constructor(module, named) {
    this.module = module;
    this.named = named;
  }

  text() {
    for (const [name, value] of this.module.exported) {
      if (["number", "string"].includes(typeof value)) this.#blocks.push([`${name} = ${JSON.stringify(value)}`]);
      else if (Array.isArray(value))
        this.#blocks.push([`${name} = [`, ...value.map((item) => `    ${JSON.stringify(item)},`), "]"]);
      else if (isSchema(value)) this.#define(this.named.get(value.def).name, value, value.description);
    }
    const isClass = (block) => block[0].startsWith("class ");
    const imports = [...this.#imports]
      .sort(([a], [b]) => (a === "typing" ? -1 : b === "typing" ? 1 : a.localeCompare(b, "en")))
      .map(([from, names]) => `from ${from} import ${[...names].sort().join(", ")}`);
    const blocks = [
      docstring(this.module.summary),
      [`# Do not edit: scripts/contract.mjs writes this from src/contract/${this.module.name}.ts.`],
      imports.slice(0, 1),
      imports.slice(1),
      ...this.#blocks,
    ].filter((block) => block.length > 0);
    const gap = (block, next) => (!next ? "\n" : isClass(block) || isClass(next) ? "\n\n\n" : "\n\n");
    return blocks.map((block, place) => block.join("\n") + gap(block, blocks[place + 1])).join("");
  }

  #import(from, name) {
    this.#imports.set(from, (this.#imports.get(from) ?? new Set()).add(name));
    return name;
  }

  #define(name, schema, description) {
    if (hasFixedKeys(schema)) this.#defineTypedDict(name, schema, description);
    else this.#blocks.push([`${name} = ${this.#spellOut(schema, name)}`, ...docstring(description)]);
    this.#defined.add(name);
  }

  /** Python 3.10 has no NotRequired, so optional keys beside required ones go in a base class. */
  #defineTypedDict(name, schema, description) {
    const fields = Object.entries(schema.shape).map(([key, field]) => ({
      key,
      type: this.#annotation(field, name + pascalCase(key)),
      description: this.#ownDescription(field),
      isOptional: field.def.type === "optional",
    }));
    const [optional, required] = [true, false].map((kind) => fields.filter(({ isOptional }) => isOptional === kind));
    const base = this.#import("typing", "TypedDict");
    if (required.length === 0) this.#addClass(name, `${base}, total=False`, optional, description);
    else if (optional.length === 0) this.#addClass(name, base, required, description);
    else {
      this.#addOptionalKeys(`_${name}Optional`, optional);
      this.#addClass(name, `_${name}Optional`, required, description);
    }
  }

  /** What is said of a key itself, and not of its type wherever that is used. */
  #ownDescription(field) {
    const { description, def } = field;
    if (description) return description === this.named.get(def)?.schema.description ? undefined : description;
    return def.type === "optional" ? this.#ownDescription(def.innerType) : undefined;
  }

  #addOptionalKeys(name, fields) {
    if (!fields.some(({ key }) => KEYWORDS.has(key))) return this.#addClass(name, "TypedDict, total=False", fields);
    const keys = fields.map(({ key, type }) => `        "${key}": ${type},`);
    this.#blocks.push([`${name} = TypedDict(`, `    "${name}",`, "    {", ...keys, "    },", "    total=False,", ")"]);
  }

  #addClass(name, bases, fields, description) {
    const body = fields.flatMap((field) => [
      `    ${field.key}: ${field.type}`,
      ...docstring(field.description, "    "),
    ]);
    const lines = [
      `class ${name}(${bases}):`,
      ...(description ? [...docstring(description, "    "), ""] : []),
      ...body,
    ];
    const tooLong = lines.find((line) => line.length > WIDTH);
    if (tooLong) throw new Error(`shorten this line of ${name}, or export its type under a name:\n${tooLong}`);
    this.#blocks.push(lines);
  }

  /** `nameHere` is given to an object that is not exported under a name of its own. */
  #annotation(schema, nameHere) {
    const known = this.named.get(schema.def);
    if (known && known.module !== this.module.name) return this.#import(`.${known.module}`, known.name);
    if (known) return this.#defined.has(known.name) ? known.name : `"${known.name}"`;
    if (!hasFixedKeys(schema)) return this.#spellOut(schema, nameHere);
    this.#define(nameHere, schema);
    return nameHere;
  }

  #spellOut(schema, nameHere) {
    const { def } = schema;
    const of = (inner) => this.#annotation(inner, nameHere);
    const anyOf = (schemas) => union(schemas.map(of));
    const literal = (values) => `${this.#import("typing", "Literal")}[${values.map((v) => `"${v}"`).join(", ")}]`;
    switch (def.type) {
      case "number":
        return schema.isInt ? "int" : "float";
      case "optional":
      case "default":
        return of(def.innerType);
      case "nullable":
        return union([of(def.innerType), "None"]);
      case "union":
        return anyOf(def.options);
      case "enum":
        return literal(schema.options);
      case "literal":
        return literal(def.values);
      case "array":
        return `list[${of(def.element)}]`;
      case "tuple": // JSON gives a list, which never equals a tuple
        return `list[${anyOf(def.items)}]`;
      case "record":
        return `dict[str, ${of(def.valueType)}]`;
      case "object":
        return `dict[str, ${of(def.catchall)}]`;
      default:
        if (def.type in SCALARS) return SCALARS[def.type];
        throw new Error(`${nameHere}: there is no Python type for a zod ${def.type}`);
    }
  }
}

const hasFixedKeys = ({ def }) => def.type === "object" && (def.catchall?.def.type ?? "never") === "never";

/** Each member once, and None last. */
function union(types) {
  const members = new Set(types.flatMap((type) => type.split(/ \| (?![^[]*\])/)));
  if (members.has("object")) return "object";
  return [...members].sort((a, b) => (a === "None") - (b === "None")).join(" | ");
}
