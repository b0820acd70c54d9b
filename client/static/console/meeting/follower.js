// Decides which part of the tab is sent, so that it holds the chosen person and little else.
//
// Only the server knows who a face is. This follows what it reports, and never chooses a face.
// It has no clock: looks come twice a second, and reports once a second.

import { WHOLE } from "./shared-tab.js";
import { pixelsOf, tileAround } from "./tile-borders.js";

// Of the tile's size. The frame that marks a speaker moves a border by less.
const MOVED_SHARE = 0.04;
// A report names only its picture's size, which the browser may have scaled. So the shapes of a
// tile and of the whole tab are kept this far apart, and tell which of them a late report is about.
const SHAPES_APART = 0.03;
// No border is looked for in this middle part of a face.
const FACE_CORE = 0.8;
// The first report after a cut may be about the tile before it, or come before the face is found.
const REPORTS_AFTER_A_CUT = 2;
// Until the server has found the clicked face, it reports on the one before.
const REPORTS_AFTER_POINTING = 4;
// A tile with no face may also be reported as dark or frozen. One such report may be a hand.
const MISSES_BEFORE_SEARCH = 2;
const MAX_SEARCH_REPORTS = 30;
// In pixels. What is narrower is no tile, but a gap or a button that has come to the place.
const MIN_SIDE = 48;

export class Follower {
  /**
   * "tile": the person's tile is sent. "searching": the whole tab is, until the server finds them.
   * "paused": nothing is, until the agent clicks.
   */
  state = "paused";
  /** What is sent, in shares of the tab, or null. */
  part = null;
  #picture;
  /** Where the person was last known to be. */
  #place;
  #tile;
  #movedTo = null;
  #click = null;
  #patience = 0;
  /** Reports in a row that lack the person, on this tile or in this search. */
  #misses = 0;

  /** `click` is a place in the tab, whose `width` and `height` are 0. */
  choose(picture, click) {
    this.#picture = picture;
    this.#sendTileAround(click);
    this.#click = click;
    this.#patience = REPORTS_AFTER_A_CUT;
  }

  /** The click in shares of what is sent, for the server. It is given once. */
  takeClick() {
    const share = (start, size) =>
      Math.min(Math.max((this.#click[start] - this.part[start]) / this.part[size], 0), 1);
    const { width, height } = pixelsOf(this.part, this.#picture);
    const point = { x: share("x", "width"), y: share("y", "height"), aspect: width / height };
    this.#click = null;
    this.#patience = REPORTS_AFTER_POINTING;
    return point;
  }

  /** Whether the server has had the clicked tile long enough to be told where the click was. */
  get isClickDue() {
    return this.#click !== null && this.#patience === 0;
  }

  pause() {
    this.state = "paused";
    this.part = this.#click = null;
  }

  /** A new picture of the tab. Borders count as moved once two looks in a row agree on them. */
  look(picture) {
    this.#picture = picture;
    if (this.state !== "tile") return;
    const tile = tileAround(picture, this.#place);
    const isConfirmed = this.#movedTo && isNear(tile, this.#movedTo);
    this.#movedTo = isNear(tile, this.#tile) ? null : tile;
    if (!this.#movedTo || !isConfirmed) return;
    const { width, height } = pixelsOf(tile, picture);
    if (Math.min(width, height) < MIN_SIDE) this.#beginSearch();
    else this.#sendTileAround(this.#place);
  }

  /** A score or a hint from the server. */
  report({ faces, code }) {
    if (!faces?.width || this.state === "paused") return;
    const { size } = this.#picture;
    const shape = faces.width / faces.height / (size.width / size.height);
    const isAboutWhole = Math.abs(shape - 1) < SHAPES_APART / 2;
    if (this.state === "searching") this.#search(isAboutWhole && faces.followed, faces.chosen_by);
    else if (!isAboutWhole) this.#watch(faces.followed, faces.chosen_by, code);
  }

  #search(face, chosenBy) {
    if (face) {
      this.#sendTileAround(coreOf(face, WHOLE));
      this.#patience = REPORTS_AFTER_A_CUT;
    } else if (!chosenBy || ++this.#misses >= MAX_SEARCH_REPORTS) {
      // A server that has forgotten the person, as after a reconnection, searches for nobody.
      this.pause();
    }
  }

  #watch(face, chosenBy, code) {
    if (this.#patience > 0) this.#patience--;
    if (this.#click || this.#patience > 0) return;
    if (face) {
      this.#place = coreOf(face, this.part);
      this.#misses = 0;
    } else if (code === "person_hidden" || (chosenBy && ++this.#misses >= MISSES_BEFORE_SEARCH)) {
      this.#beginSearch();
    }
  }

  #beginSearch() {
    this.state = "searching";
    this.part = WHOLE;
    this.#click = null; // It was for a tile that has gone.
    this.#misses = 0;
  }

  #sendTileAround(place) {
    this.state = "tile";
    this.#place = place;
    this.#tile = tileAround(this.#picture, place);
    this.#movedTo = null;
    this.#misses = 0;
    this.part = unlikeWhole(this.#tile);
  }
}

/** The middle of a face that the server saw in `part`, in shares of the tab. */
function coreOf(face, part) {
  const margin = (1 - FACE_CORE) / 2;
  return {
    x: part.x + part.width * (face.x + margin * face.width),
    y: part.y + part.height * (face.y + margin * face.height),
    width: part.width * face.width * FACE_CORE,
    height: part.height * face.height * FACE_CORE,
  };
}

function isNear(one, other) {
  const agree = (start, size) =>
    Math.abs(one[start] - other[start]) + Math.abs(one[size] - other[size]) <=
    MOVED_SHARE * other[size];
  return agree("x", "width") && agree("y", "height");
}

/** Trims the sides of a tile that has the shape of the tab. */
function unlikeWhole(tile) {
  if (Math.abs(tile.width / tile.height - 1) >= SHAPES_APART) return tile;
  const width = tile.height * (1 - SHAPES_APART);
  return { ...tile, x: tile.x + (tile.width - width) / 2, width };
}
