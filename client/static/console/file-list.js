// The videos chosen for an enrolment: picked, dropped or recorded.

import { byId, fromTemplate } from "../lib/dom.js";
import { fileSize } from "../lib/wording.js";

const sameFile = (a, b) =>
  a.name === b.name && a.size === b.size && a.lastModified === b.lastModified;

export class ChosenFiles {
  files = [];

  constructor() {
    const input = byId("enrol-files");
    input.addEventListener("change", () => {
      this.add(...input.files);
      input.value = ""; // Or a file that was removed could not be picked again.
    });
    const zone = byId("drop-zone");
    zone.addEventListener("dragenter", () => zone.classList.add("over"));
    zone.addEventListener("dragleave", ({ relatedTarget }) => {
      zone.classList.toggle("over", zone.contains(relatedTarget));
    });
    zone.addEventListener("drop", ({ dataTransfer }) => {
      zone.classList.remove("over");
      if (!input.matches(":disabled")) this.add(...dataTransfer.files);
    });
    // A file dropped just outside the zone would otherwise replace the page.
    for (const type of ["dragover", "drop"]) {
      addEventListener(type, (event) => {
        const hasFiles = event.dataTransfer.types.includes("Files");
        if (hasFiles && event.target.type !== "file") event.preventDefault();
      });
    }
  }

  add(...files) {
    const added = files.filter((file) => !this.files.some((other) => sameFile(file, other)));
    this.#set([...this.files, ...added]);
  }

  clear() {
    this.#set([]);
  }

  #set(files) {
    this.files = files;
    byId("file-list").replaceChildren(...files.map((file) => this.#row(file)));
  }

  #row(file) {
    const row = fromTemplate("file-template");
    row.querySelector(".name").textContent = file.name;
    row.querySelector(".detail").textContent = fileSize(file.size);
    const remove = row.querySelector("button");
    remove.setAttribute("aria-label", `Remove ${file.name}`);
    remove.addEventListener("click", () => {
      this.#set(this.files.filter((other) => other !== file));
      byId("enrol-files").focus();
    });
    return row;
  }
}
