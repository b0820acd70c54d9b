// The videos chosen for an enrolment or a check: recorded, picked or dropped.

import { el, verbatim, withoutControls } from "../lib/dom.js";
import { button } from "../lib/widgets.js";
import { fileSize } from "../lib/wording.js";
import { Recorder } from "./video-recorder.js";

const ADVICE =
  "One face in view, and at least 10\u00a0s of speech. 60\u00a0s or more, from two different " +
  "days, is advised. The videos are deleted once they are measured.";

const sameFile = (a, b) =>
  a.name === b.name && a.size === b.size && a.lastModified === b.lastModified;

export class FootagePicker {
  files = [];
  #list = el("ul.files", { "aria-label": "Chosen videos" });
  #input = el("input#videos.unseen", { type: "file", accept: "video/*,.mkv", multiple: true });

  /** `setup` is the SetupCheck that comes before each recording. Without one, none is offered. */
  constructor({ setup, advice = ADVICE }, signal) {
    const record = () => new Recorder(setup, (file) => this.#add(file));
    const choose = [this.#input, el("label.button", { for: "videos" }, "Choose files")];
    const zone = el(
      "div.drop-zone",
      el("div.actions", setup && button("Record now", record), choose),
      el("p.small.muted.with-mouse", "Or drop videos here"),
    );
    const group = { role: "group", "aria-label": "Videos" };
    this.node = el("div.field", group, zone, this.#list, el("p.small.muted", advice));
    this.#input.addEventListener("change", () => {
      this.#add(...this.#input.files);
      this.#input.value = ""; // Or a file that was removed could not be picked again.
    });
    this.#acceptDrops(zone, signal);
  }

  remove(files) {
    this.#set(this.files.filter((file) => !files.includes(file)));
  }

  #acceptDrops(zone, signal) {
    zone.addEventListener("dragenter", () => zone.classList.add("over"));
    zone.addEventListener("dragleave", ({ relatedTarget }) => {
      zone.classList.toggle("over", zone.contains(relatedTarget));
    });
    zone.addEventListener("drop", ({ dataTransfer }) => {
      zone.classList.remove("over");
      if (!this.#input.matches(":disabled")) this.#add(...dataTransfer.files);
    });
    // A file dropped just outside the zone would otherwise replace the page.
    const stay = (event) => event.dataTransfer.types.includes("Files") && event.preventDefault();
    for (const type of ["dragover", "drop"]) addEventListener(type, stay, { signal });
  }

  #add(...files) {
    const added = files.filter((file) => !this.files.some((other) => sameFile(file, other)));
    this.#set([...this.files, ...added]);
  }

  #set(files) {
    this.files = files;
    this.#list.replaceChildren(...files.map((file) => this.#row(file)));
  }

  #row(file) {
    const drop = () => {
      this.remove([file]);
      this.#input.focus();
    };
    const remove = button("Remove", drop, "plain");
    remove.setAttribute("aria-label", `${remove.textContent} ${withoutControls(file.name)}`);
    return el(
      "li",
      el("span.name", verbatim(file.name)),
      el("span.small.muted", fileSize(file.size)),
      remove,
    );
  }
}
