// The API's reference, drawn from /openapi.json.

import { el } from "../lib/dom.js";
import { MienError } from "../lib/errors.js";
import { show } from "../lib/page.js";
import { badge, titleBar } from "../lib/widgets.js";
import { Schemas, inline, nameOf, paragraphs } from "./schema.js";

const TONES = { get: "brand", post: "good", put: "warn", delete: "bad" };

const named = (name) => ({ $ref: `#/components/schemas/${name}` });
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

/** Closed until it is asked for, so that the page reads as an index. */
const entry = (id, summary, ...content) =>
  el("details", { id }, el("summary", summary), el("div.stack", content));

const part = (title, ...content) => el("div.field", el("h3", title), content);

function section(title, ...content) {
  const id = `section-${title.toLowerCase().replaceAll(" ", "-")}`;
  return el("section.card.field", { id, tabindex: -1 }, el("h2", title), content);
}

async function referenceView() {
  const api = await fetch("/openapi.json")
    .then((response) => response.json())
    .catch(() => null);
  if (!api?.paths) throw new MienError("server_unreachable");
  const schemas = new Schemas(api.components.schemas);
  const operations = Object.entries({ ...api.paths, ...api.webhooks }).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ path, method, ...operation })),
  );
  const tagSection = ({ name, description }) => {
    const own = operations.filter(({ tags }) => tags.includes(name));
    const entries = own.map((operation) => operationEntry(operation, schemas));
    const events = name === "events" && eventEntries(schemas);
    return section(capitalised(name), paragraphs(description), el("div", entries, events));
  };
  const sections = [
    section("Introduction", paragraphs(api.info.description)),
    section("Roles", paragraphs(api.components.securitySchemes.HTTPBearer.description)),
    ...api.tags.map(tagSection),
    errorsSection(schemas),
  ];
  sections.push(typesSection(schemas, sections));
  const link = ({ id, firstChild }) => el("a", { href: `#${id}` }, firstChild.textContent);
  const download = el("a.button", { href: "/openapi.json" }, "openapi.json");
  return el(
    "div.stack.reference",
    titleBar("The mien API", `Version ${api.info.version}`, download),
    el("nav", { "aria-label": "Sections" }, sections.map(link)),
    el("div.stack", sections),
  );
}

function operationEntry(operation, schemas) {
  const { path, method, summary, parameters = [], requestBody, responses, security } = operation;
  const isWebhook = !path.startsWith("/");
  const roles = security.flatMap(Object.values).map(([role]) => [el("code", role), " "]);
  const body = ({ content = {} }) => {
    const [first] = Object.values(content);
    const mediaTypes = el("p.muted", Object.keys(content).join(" or "));
    return first && [mediaTypes, schemas.explain(first.schema)];
  };
  const answer = ([status, response]) => {
    const { description, headers = {}, "x-first-message": first, "x-messages": later } = response;
    const header = ([name, rest]) => ({ name, in: "header", required: name !== "Link", ...rest });
    return part(
      status === "default" ? "Any other answer" : `Answer ${status}`,
      description !== "Successful Response" && paragraphs(description),
      later && [schemas.explain(later), el("p", "Your first message:"), schemas.explain(first)],
      body(response),
      schemas.fields(Object.entries(headers).map(header)),
    );
  };
  const answers = Object.entries(responses)
    .filter(([status]) => !/^[45]XX$/.test(status))
    .sort(([a], [b]) => a.localeCompare(b));
  const label = badge(method.toUpperCase(), TONES[method]);
  return entry(
    operation.operationId,
    [el("span.route", label, el("strong", path)), el("span", inline(summary))],
    paragraphs(operation.description),
    !isWebhook && el("p", el("strong", "Who may call it: "), roles.length ? roles : "anyone"),
    parameters.length > 0 && part("Parameters", schemas.fields(parameters)),
    requestBody && part("Body", body(requestBody)),
    answers.map(answer),
  );
}

function typeEntry(schemas, name, title = name) {
  const [summary] = schemas.resolve(named(name)).description?.split("\n") ?? [];
  const label = [el("strong.route", title), el("span", inline(summary))];
  return entry(name, label, schemas.explain(named(name), summary));
}

function eventEntries(schemas) {
  const { mapping } = schemas.resolve(named("Event")).discriminator;
  return Object.entries(mapping).map(([type, $ref]) =>
    typeEntry(schemas, nameOf({ $ref }), `"type": "${type}"`),
  );
}

function errorsSection(schemas) {
  const row = ({ code, status, meaning }) =>
    el("li", el("p.signature", el("strong", code), status && badge(status)), paragraphs(meaning));
  const codes = (name) =>
    el("ul.fields", schemas.resolve(named(name)).properties.code["x-codes"].map(row));
  return section(
    "Errors",
    schemas.explain(named("ErrorBody")),
    part("Codes in an answer", codes("ErrorDetail")),
    part("Codes only in a profile's or an enrolment link's error", codes("EnrolmentError")),
  );
}

/** Every type that is linked to and has no entry in `sections`. */
function typesSection(schemas, sections) {
  const entries = [];
  // An entry may link to further types, which this loop then reaches too.
  for (const name of schemas.linked) {
    const hasEntry = sections.some((node) => node.querySelector(`#${name}`));
    if (!hasEntry) entries.push(typeEntry(schemas, name));
  }
  entries.sort((a, b) => a.id.localeCompare(b.id));
  return section("Types", el("div", entries));
}

/** Opens what the address names, and moves the keyboard's focus there. */
function reveal() {
  const target = document.getElementById(location.hash.slice(1));
  if (!target) return;
  target.open = true;
  target.scrollIntoView();
  (target.querySelector(":scope > summary") ?? target).focus({ preventScroll: true });
}

addEventListener("hashchange", reveal);
// A link to the present address changes nothing, and its entry may have been closed since.
addEventListener("click", ({ target }) => target.hash === location.hash && setTimeout(reveal));
show(referenceView).then(reveal);
