// Shows JSON Schema: a type in a few words, and an object as a list of its fields.

import { el } from "../lib/dom.js";

const LIMITS = {
  minimum: "At least #.",
  maximum: "At most #.",
  maxLength: "Up to # characters.",
  maxProperties: "Up to # entries.",
};
const FORMATS = { "date-time": "time", binary: "file" };

export const nameOf = ({ $ref }) => $ref?.split("/").at(-1);

/** Text in which backticks mark code. */
export const inline = (text = "") =>
  text.split("`").map((part, index) => (index % 2 ? el("code", part) : part));

export const paragraphs = (text) => text?.split("\n\n").map((part) => el("p", inline(part))) ?? [];

const joined = (parts, word) => parts.flatMap((part, index) => (index ? [word, part] : [part]));

export class Schemas {
  #named;
  /** The names of the types that something shown so far links to. */
  linked = new Set();

  constructor(named) {
    this.#named = named;
  }

  resolve(schema) {
    return this.#named[nameOf(schema)] ?? schema;
  }

  /** A body or a named type: its fields, or the types that it can be. `said` is left out. */
  explain(schema, said = "") {
    const { properties, required = [], ...rest } = this.resolve(schema);
    const description = rest.description?.replace(said, "").trim() || undefined;
    const options = rest.oneOf ?? rest.anyOf;
    const field = ([name, value]) => ({ name, schema: value, required: required.includes(name) });
    const option = (one) => {
      const [summary] = paragraphs(this.resolve(one).description);
      return el("li", el("p", this.type(one)), summary);
    };
    if (rest.enum) return el("p", this.type(rest));
    if (!properties && !options) return paragraphs(description);
    const content = properties
      ? this.fields(Object.entries(properties).map(field))
      : [el("p", "One of:"), el("ul.fields", options.map(option))];
    return [paragraphs(description), content];
  }

  /** Each has a `name`, a `schema` and `required`, as a parameter does. */
  fields(fields) {
    const row = ({ name, schema, required, in: place, description = schema.description }) => {
      const notes = [place && `in the ${place}`, !required && "optional"].filter(Boolean);
      // A parameter is left out, and is never null.
      const type = el("span", this.type((place && schema.anyOf?.[0]) || schema));
      return el(
        "li",
        el("p.signature", el("strong", name), type, el("span.muted", notes.join(", "))),
        el("p", inline(description), " ", limits(schema, required)),
      );
    };
    return el("ul.fields", fields.map(row));
  }

  type(schema) {
    const { anyOf, items, additionalProperties: values, type, format } = schema;
    const name = nameOf(schema);
    if (name?.startsWith("Listing_")) return ["page of ", this.#pageItem(schema)];
    if (name) {
      this.linked.add(name);
      return el("a", { href: `#${name}` }, name);
    }
    const choices = "const" in schema ? [schema.const] : schema.enum;
    if (choices) return joined(choices.map((choice) => el("code", String(choice))), " ");
    if (anyOf) return joined(anyOf.map((one) => this.type(one)), " or ");
    if (items) return ["list of ", this.type(items)];
    if (values) return ["map of ", this.type(values)];
    return FORMATS[format] ?? type;
  }

  #pageItem(listing) {
    return this.type(this.resolve(listing).properties.data.items);
  }
}

function limits(schema, required) {
  const all = { ...schema, ...schema.anyOf?.[0] };
  const sentences = Object.entries(LIMITS)
    .filter(([key]) => key in all)
    .map(([key, sentence]) => sentence.replace("#", all[key].toLocaleString("en")));
  const hasDefault = !required && "default" in all && typeof all.default !== "object";
  return [sentences.join(" "), hasDefault && [" Default: ", el("code", String(all.default)), "."]];
}
