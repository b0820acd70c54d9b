// The shared tab's picture, in which the agent clicks the person. It sends nothing by itself.

import { el, setText } from "../../lib/dom.js";
import { MienError } from "../../lib/errors.js";
import { errorLine, guarded } from "../../lib/widgets.js";
import { pixelsOf, tileAround } from "./tile-borders.js";

// In pixels. A face is about a third as high as its tile, and is scored from about 65 pixels.
const MIN_TILE_SIDE = 160;
const KEY_STEP = 0.05;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const KEYS = "With the keyboard: move the dot with the arrow keys, and press Enter.";

const clamp = (share) => Math.min(Math.max(share, 0), 1);

/** `choose(click)` gets the place in shares of the tab. It may throw a MienError. */
export function tileChooser(tab, choose, signal) {
  const video = el("video", { "aria-hidden": "true" });
  Object.assign(video, { muted: true, autoplay: true, srcObject: tab.whole });
  const outline = el("span.outline", { hidden: true }, el("span.figure"));
  const dot = el("span.dot");
  const described = el("p.unseen", { role: "status" });
  const problem = errorLine();
  let place = null;

  function measure() {
    const tile = tileAround(tab.picture, place);
    const { width, height } = pixelsOf(tile, tab.picture);
    return { tile, size: `${width} × ${height}`, isSmall: Math.min(width, height) < MIN_TILE_SIDE };
  }

  function draw() {
    outline.hidden = !place || !tab.picture;
    if (outline.hidden) return;
    const { tile, size, isSmall } = measure();
    const percent = (share) => `${100 * share}%`;
    const [left, top, width, height] = [tile.x, tile.y, tile.width, tile.height].map(percent);
    Object.assign(outline.style, { left, top, width, height });
    Object.assign(dot.style, { left: percent(place.x), top: percent(place.y) });
    outline.classList.toggle("too-small", isSmall);
    setText(outline.firstChild, isSmall ? `${size}: too small` : size);
  }

  function moveTo(x, y) {
    place = { x: clamp(x), y: clamp(y), width: 0, height: 0 };
  }

  function pointed({ clientX, clientY }) {
    const { left, top, width, height } = video.getBoundingClientRect();
    moveTo((clientX - left) / width, (clientY - top) / height);
    draw();
  }

  function pressed(event) {
    const [right, down] = ARROWS[event.key] ?? [];
    if (right === undefined) return;
    event.preventDefault();
    moveTo(place.x + right * KEY_STEP, place.y + down * KEY_STEP);
    draw();
    setText(described, `Tile of ${outline.textContent}`);
  }

  const clicked = guarded(problem, () => {
    if (!tab.picture) throw new MienError("no_tab_picture");
    if (measure().isSmall) throw new MienError("tile_too_small");
    return choose(place);
  });
  const attributes = {
    type: "button",
    "aria-label": "The meeting. Choose the person's face.",
    onpointermove: pointed,
    onpointerdown: pointed,
    onfocus: () => place ?? moveTo(0.5, 0.5),
    onkeydown: pressed,
    onclick: clicked,
  };
  tab.addEventListener("look", draw, { signal });
  signal.addEventListener("abort", () => (video.srcObject = null));
  const picture = el("button.meeting", attributes, video, outline, dot);
  return el("div.stack.chooser", picture, problem, described, el("p.small.muted", KEYS));
}
