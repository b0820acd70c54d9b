"""Finding a tile's borders, in layouts that are drawn at random."""

import base64

import cv2
import numpy as np
import pytest

WIDTH = 480
HEIGHT = 270
FIND = """async ([width, height, pixels, places]) => {
  const { tileAround } = await import("/static/console/meeting/tile-borders.js");
  const picture = { width, height, grey: Uint8Array.fromBase64(pixels) };
  return places.map(([x, y]) => {
    const tile = tileAround(picture, { x: x / width, y: y / height, width: 0, height: 0 });
    return [tile.x * width, tile.y * height, tile.width * width, tile.height * height];
  });
}"""


def camera_picture(random, width, height, level):
    """Soft shapes, a door frame from top to bottom, and a name."""
    shapes = cv2.resize(random.normal(level, 12, (4, 5)), (width, height))
    shapes[:, : width // 6] += 25
    picture = cv2.GaussianBlur(shapes, None, 1.5) + random.normal(0, 1, shapes.shape)
    return cv2.putText(picture.clip(0, 255).astype(np.uint8), "name", (6, height - 6), 1, 0.7, 255)


def layout(seed):
    """A grid above a toolbar. Its tiles may touch, and its last row may be short."""
    random = np.random.default_rng(seed)
    picture = np.full((HEIGHT, WIDTH), random.choice([0, 32, 250]), np.uint8)
    picture[-24:] = 60
    room = WIDTH - random.choice([0, 100])
    picture[:-24, room:] = 255  # the chat
    columns, rows = random.integers(1, 4, 2)
    gap = random.choice([0, 2, 8])
    width = (room - 20) // columns - gap
    height = (HEIGHT - 44) // rows - gap
    tiles = []
    for row in range(rows):
        missing = int(row == rows - 1 and columns > 1 and gap and random.integers(2))
        for column in range(columns - missing):
            x = 10 + column * (width + gap) + missing * width // 2
            y = 10 + row * (height + gap)
            level = 100 + 70 * ((row + column) % 2)
            picture[y : y + height, x : x + width] = camera_picture(random, width, height, level)
            tiles.append([int(value) for value in (x, y, width, height)])
    return picture, tiles


def found_in(page, picture, places):
    return page.evaluate(FIND, [WIDTH, HEIGHT, base64.b64encode(picture).decode(), places])


def test_each_tile_is_found_from_its_middle_and_a_picture_with_no_border_is_one_tile(script):
    script.visit("/")
    for seed in range(25):
        picture, tiles = layout(seed)
        middles = [[x + width / 2, y + height / 2] for x, y, width, height in tiles]
        found = np.array(found_in(script.page, picture, middles))
        assert found == pytest.approx(np.array(tiles), abs=1), seed

    corners = [[0, 0], [WIDTH, HEIGHT]]
    alone = camera_picture(np.random.default_rng(0), WIDTH, HEIGHT, 128)
    for picture in alone, alone * 0:
        assert found_in(script.page, picture, corners) == [[0, 0, WIDTH, HEIGHT]] * 2
