// Finds the tile around a place in a meeting's picture, from the pixels alone.
//
// A tile ends at a gap, which is a line of one colour, or at a straight and sharp edge. Cutting
// there in one direction can bare a border in the other, so the cuts are repeated.
// Places and tiles are `{ x, y, width, height }` in shares of the picture.

const FLAT_LEVELS = 3;
const STEP_LEVELS = 8;
// Of the picture's height: how much of a line beside a gap must differ from it.
const MIN_STEP_SHARE = 0.08;
// Of a line, where tiles touch. Noise gives under a quarter.
const MIN_EDGE_SHARE = 0.7;
const MAX_ROUNDS = 4;

/** `picture` has a `width`, a `height`, and its `grey` levels row by row. */
export function tileAround(picture, place) {
  const columns = axis(picture.width, 1, place.x, place.width);
  const rows = axis(picture.height, picture.width, place.y, place.height);
  for (let round = 0; round < MAX_ROUNDS; round++) {
    const cuts = [narrow(picture, rows, columns), narrow(picture, columns, rows)];
    if (!cuts.includes(true)) break;
  }
  return {
    x: columns.first / picture.width,
    y: rows.first / picture.height,
    width: (columns.last + 1 - columns.first) / picture.width,
    height: (rows.last + 1 - rows.first) / picture.height,
  };
}

/** A tile's size in the tab, of which `picture` may be a smaller copy. */
export function pixelsOf(tile, { size }) {
  return {
    width: Math.round(tile.width * size.width),
    height: Math.round(tile.height * size.height),
  };
}

/** The lines `first` to `last` are still in the tile. No cut goes between `from` and `to`. */
function axis(count, stride, start, size) {
  const line = (share) => Math.min(Math.max(Math.floor(share * count), 0), count - 1);
  return { stride, first: 0, last: count - 1, from: line(start), to: line(start + size) };
}

/** Moves both ends of `lines` in to the nearest borders, and says whether either moved. */
function narrow(picture, lines, across) {
  function nearestBorder(start, end, step) {
    let line = start;
    while (line !== end && !isBorder(picture, lines.stride * line, lines.stride * step, across)) {
      line += step;
    }
    return line;
  }
  const before = lines.last - lines.first;
  lines.first = nearestBorder(lines.from, lines.first, -1);
  lines.last = nearestBorder(lines.to, lines.last, 1);
  return lines.last - lines.first < before;
}

/** Whether a tile ends with the line at `offset`. The next line is `outward` from it. */
function isBorder({ grey, height }, offset, outward, { first, last, stride }) {
  let darkest = 255;
  let lightest = 0;
  let steps = 0;
  let sharpSteps = 0;
  for (let at = offset + first * stride; at <= offset + last * stride; at += stride) {
    const outer = grey[at + outward];
    darkest = Math.min(darkest, outer);
    lightest = Math.max(lightest, outer);
    const step = Math.abs(grey[at] - outer);
    if (step < STEP_LEVELS) continue;
    steps++;
    // A camera blurs an edge over several lines.
    if (step > 3 * Math.abs(grey[at] - grey[at - outward])) sharpSteps++;
  }
  const isGap = lightest - darkest <= FLAT_LEVELS && steps >= MIN_STEP_SHARE * height;
  return isGap || sharpSteps >= MIN_EDGE_SHARE * (last + 1 - first);
}
