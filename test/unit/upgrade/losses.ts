/** What today's help and schemas have lost of an earlier release's. Additions are no loss. */

/** The commands that a help text lists. */
export function commandsIn(help) {
  const sections = help.split("\nExamples:\n")[0].split("\n\n");
  const lists = sections.filter((section) => /^(?!Arguments|(Global )?Options)[\w ]+:\n/.test(section));
  return lists.flatMap((list) => list.match(/(?<=^ {2})\w[\w-]*/gm)).filter((name) => name !== "help");
}

/** Each spelling of a flag with the sort of value that it takes, and each of its choices. */
export function flagsIn(help) {
  const entries = help.split("\nExamples:\n")[0].match(/^ {2}-.*(\n {3,}.*)*/gm) ?? [];
  return entries.flatMap((entry) => {
    const [term] = entry.trim().split(/\s{2,}/);
    const value = /[<[].*/.exec(term)?.[0].replace(/[^<>[\].]+/, "value");
    const choices = /choices:\s+((?:"[^"]*",?\s*)+)/.exec(entry)?.[1].match(/"[^"]*"/g) ?? [];
    const names = term.match(/(?<=^|, )-[\w-]+/g);
    return names.flatMap((name) => [value ? `${name} ${value}` : name, ...choices.map((one) => `${name} ${one}`)]);
  });
}

/** The fewest and the most arguments that a command takes. */
function argumentRange(help) {
  const words = (/^Usage: .*/.exec(help)[0].match(/[<[]\S+/g) ?? []).filter((word) => word !== "[options]");
  const most = words.some((word) => word.includes("...")) ? Number.POSITIVE_INFINITY : words.length;
  return { fewest: words.filter((word) => word.startsWith("<")).length, most };
}

export function lostFromHelp(before, after) {
  const offers = (help) => [...commandsIn(help), ...flagsIn(help)];
  const [was, now] = [before, after].map(argumentRange);
  return [
    ...offers(before).filter((offer) => !offers(after).includes(offer)),
    ...(now.fewest > was.fewest ? ["needs more arguments"] : []),
    ...(now.most < was.most ? ["takes fewer arguments"] : []),
  ];
}

const LOWER_BOUNDS = ["minimum", "exclusiveMinimum", "minLength", "minItems"];
const UPPER_BOUNDS = ["maximum", "exclusiveMaximum", "maxLength", "maxItems"];

/** What the JSON Schema `before` accepts and `after` refuses, as far as keys, types, choices and bounds tell. */
export function lostFromSchema(before, after) {
  const entered = new Set();

  function compare(was, now, path) {
    if (was === false) return [];
    if (now === false) return [`${path} is gone`];
    return alternatives(was, before).flatMap((one) => {
      if (entered.has(one)) return [];
      entered.add(one);
      const fitting = alternatives(now, after).filter((other) => holdsType(other, one));
      const losses = fitting.map((other) => compareAlike(one, other, path)).sort((a, b) => a.length - b.length);
      entered.delete(one);
      return losses[0] ?? [`${path} takes no ${one.type ?? "other value"}`];
    });
  }

  function compareAlike(was, now, path) {
    const [wasChoices, choices] = [was, now].map(
      (schema) => schema.enum ?? ("const" in schema ? [schema.const] : null),
    );
    const lostChoices = choices ? (wasChoices ?? ["others"]).filter((choice) => !choices.includes(choice)) : [];
    const tightened = [
      ...LOWER_BOUNDS.filter((bound) => bound in now && !(now[bound] <= was[bound])),
      ...UPPER_BOUNDS.filter((bound) => bound in now && !(now[bound] >= was[bound])),
    ];
    const others = (schema) => schema.additionalProperties ?? true;
    return [
      ...lostChoices.map((choice) => `${path} refuses ${choice}`),
      ...tightened.map((bound) => `${path} has a tighter ${bound}`),
      ...(now.required ?? []).filter((key) => !was.required?.includes(key)).map((key) => `${path}.${key} is required`),
      ...Object.entries(was.properties ?? {}).flatMap(([key, inner]) =>
        compare(inner, now.properties?.[key] ?? others(now), `${path}.${key}`),
      ),
      ...(was.type === "object" && others(now) !== true ? compare(others(was), others(now), `${path}.*`) : []),
      ...(now.items ? compare(was.items ?? true, now.items, `${path}[]`) : []),
    ];
  }

  return compare(before, after, "$");
}

const holdsType = (now, was) => !now.type || now.type === was.type || (now.type === "number" && was.type === "integer");

/** A schema's unions and references, opened into plain schemas of one type each. */
function alternatives(schema, root) {
  if (schema === true) return [{}];
  if (schema.$ref) {
    const keys = schema.$ref.split("/").slice(1);
    return alternatives(
      keys.reduce((inner, key) => inner[key], root),
      root,
    );
  }
  if (schema.allOf?.length > 1) throw new Error("Intersections of schemas cannot be compared.");
  const union = schema.anyOf ?? schema.oneOf ?? schema.allOf;
  if (union) return union.flatMap((inner) => alternatives(inner, root));
  return Array.isArray(schema.type) ? schema.type.map((type) => ({ ...schema, type })) : [schema];
}
