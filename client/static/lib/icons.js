// Each state has its own shape, so that colour is never the only signal.

import { svg } from "./dom.js";

const RING = "M12 2.5a9.5 9.5 0 1 0 0 19a9.5 9.5 0 1 0 0-19";

const SHAPES = {
  genuine: `${RING}M7.8 12.3l2.9 2.9l5.5-6`,
  suspect: "M12 3l10 17.5H2zM12 10v4.5M12 17.4v.1",
  inconclusive: `${RING}M9.4 9.6a2.6 2.6 0 1 1 4 2.2c-.9.6-1.4 1-1.4 2M12 17v.1`,
  pass: "M5 12.5l4.5 4.5L19 7",
  fail: "M6.5 6.5l11 11M17.5 6.5l-11 11",
  unclear: "M8.5 8.5a3.5 3.5 0 1 1 5.4 3c-1.2.8-1.9 1.4-1.9 3M12 18.5v.1",
  not_run: "M7 12h10",
  waiting: `${RING}M12 7v5l3 2`,
  live: "M4 10v4M8 7v10M12 4v16M16 8v8M20 10.5v3",
  ended: `${RING}M9.5 9.5h5v5h-5z`,
  hint: `${RING}M12 11v5.5M12 7.6v.1`,
  camera: "M3 7h12v10H3zM15 10.5l6-3v9l-6-3",
  link: "M10 14l4-4M8 11l-3 3a3.5 3.5 0 0 0 5 5l3-3M16 13l3-3a3.5 3.5 0 0 0-5-5l-3 3",
  error: `${RING}M12 7.5V13M12 16.4v.1`,
};

const shape = (name) => SHAPES[name] ?? SHAPES.not_run;

export function icon(name) {
  const frame = { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" };
  return svg("svg", frame, svg("path", { d: shape(name) }));
}

/** Gives the first icon inside `parent` the named shape. */
export function setIcon(parent, name) {
  parent.querySelector(".icon path").setAttribute("d", shape(name));
}
