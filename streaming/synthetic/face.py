"""Draws a persona's head in a pose."""

from functools import lru_cache

import cv2
import numpy as np

from streaming.synthetic.canvas import ACROSS, ARCH, Canvas, band, mirrored, oval, shade
from streaming.synthetic.persona import Persona
from streaming.synthetic.speech import Pose

BLINK_STEPS = 4
LASHES = (40, 28, 28)


def draw_head(persona: Persona, pose: Pose) -> Canvas:
    still = _head_with_eyes(persona, round(pose.blink * BLINK_STEPS) / BLINK_STEPS)
    head = Canvas(still.pixels.copy(), still.origin)
    _drop_jaw(head, persona, 0.7 * persona.jaw_drop * pose.opening)
    _paint_mouth(head, persona, pose.opening)
    arch = persona.brow_y - persona.brow_raise * pose.stress - 6 * ARCH + 1.5 * ACROSS
    thickness = (3 - ACROSS) * ARCH**0.3
    for side in (-1, 1):
        x = side * (persona.eye_x + 2 + 25 * ACROSS)
        head.paint(band(x, arch - thickness, arch + thickness), persona.hair, 1, 0.9)
    return head


@lru_cache(maxsize=8)
def _bare_head(persona: Persona) -> Canvas:
    head = Canvas(np.zeros((310, 250, 4), np.uint8), (125, 140))
    skin = persona.skin
    cheek = persona.cheek_width
    jaw = persona.jaw_width
    chin = persona.chin_y
    shadow = shade(skin, 0.6)
    light = shade(skin, 1.12)
    hair_y = persona.hair_y
    for side in (-1, 1):
        head.paint(oval(side * (cheek - 20), hair_y / 2 - 36, 38, hair_y / 2 + 44), persona.hair, 1)
        head.paint(oval(side * cheek, 20, 10, 24), shade(skin, 0.84))
    head.paint(oval(0, -60, cheek + 10, 76), persona.hair, 1)
    face = mirrored([(60, -108), (cheek, -60), (cheek + 2, 40), (jaw, chin - 26), (jaw / 2, chin)])
    head.paint(face, shade(skin, 0.8), 0.8)
    head.paint(face * (0.86, 0.92), skin, 7)
    head.paint(oval(0, -52, 46, 18), light, 12, 0.6)
    head.paint(oval(0, chin - 18, 18, 8), light, 6, 0.5)
    nose = persona.nose_y
    wing = persona.nose_width
    head.paint(oval(0, nose + 2, wing, 6), shadow, 3, 0.7)
    for side in (-1, 1):
        head.paint(oval(side * (persona.eye_x - 2), -4, 25, 14), shadow, 6, 0.45)
        head.paint(oval(side * 54, 44, 20, 15), persona.lips, 10, 0.25)
        head.paint(oval(side * wing * 0.7, nose / 2, 4, nose / 2), shadow, 4, 0.4)
        head.paint(oval(side * (wing - 4), nose - 4, 7, 8), shadow, 1.5, 0.6)
        head.paint(oval(side * (wing - 6), nose - 5, 7, 7), skin, 1.5)
        head.paint(oval(side * wing / 2, nose + 1, 4.5, 2.4), shade(skin, 0.35), 1)
    head.paint(oval(0, nose / 2 - 4, 4, nose / 2), light, 3, 0.8)
    head.paint(oval(0, nose - 8, 7, 6), light, 2.5, 0.8)
    fringe = -114 + 62 * ACROSS**4, -88 + 44 * ACROSS**4 + 10 * np.sin(3 * ACROSS)
    head.paint(band((cheek + 3) * ACROSS, *fringe), persona.hair, 1.5)
    return head


@lru_cache(maxsize=32)
def _head_with_eyes(persona: Persona, blink: float) -> Canvas:
    bare = _bare_head(persona)
    head = Canvas(bare.pixels.copy(), bare.origin)
    lower = 1 + 0.6 * persona.eye_height * ARCH - ACROSS
    upper = lower - 1.6 * persona.eye_height * ARCH * (1 - blink)
    for side in (-1, 1):
        centre = side * persona.eye_x
        x = centre + side * 19 * ACROSS
        head.paint(band(x, upper, lower), (238, 232, 226))
        for radius, colour in ((8.8, shade(persona.iris, 0.5)), (7.6, persona.iris), (3.6, LASHES)):
            disc = oval(centre, -1, radius, radius)
            across = side * (disc[:, 0] - centre) / 19
            lids = np.interp(across, ACROSS, upper), np.interp(across, ACROSS, lower)
            disc[:, 1] = np.clip(disc[:, 1], *lids)
            head.paint(disc, colour)
        if blink < 0.5:
            head.paint(oval(centre - 3, -3, 1.5, 1.5), (255, 255, 255))
        head.paint(band(x, upper - 1 - 1.6 * ARCH, upper + 0.5), LASHES, 0.7)
        head.paint(band(x, lower, lower + 1), shade(persona.skin, 0.55), 0.7, 0.7)
    return head


def _drop_jaw(head: Canvas, persona: Persona, drop: float) -> None:
    below_nose = head.pixels[head.origin[1] + round(persona.nose_y) + 8 :]
    stretch = 1 + drop / (persona.chin_y - persona.nose_y - 8)
    matrix = np.array([[1, 0, 0], [0, stretch, 0]])
    below_nose[:] = cv2.warpAffine(below_nose, matrix, (below_nose.shape[1], len(below_nose)))


def _paint_mouth(head: Canvas, persona: Persona, opening: float) -> None:
    gap = persona.jaw_drop * opening
    lip = persona.lip_thickness
    x = persona.mouth_width * (1 + persona.lip_spread * opening) * ACROSS
    seam = persona.mouth_y + 3 * ARCH + (gap / 5 - persona.lopsidedness * ACROSS / 2 * opening) - 2
    upper = seam - 0.35 * gap * ARCH**0.6
    lower = seam + 0.65 * gap * ARCH**0.6
    cupids_bow = 0.8 * lip * ARCH - 2 * np.exp(-((ACROSS / 0.15) ** 2))
    head.paint(band(1.06 * x, upper - cupids_bow, seam + 1), shade(persona.lips, 0.86), 0.8)
    head.paint(band(1.06 * x, seam, lower + 1.15 * lip * ARCH**0.7), persona.lips, 0.9)
    head.paint(band(x, upper - 0.4, lower + 0.4), (58, 22, 26), 0.6)
    if gap > 2:
        teeth = np.minimum(upper + 5.5 * ARCH**0.3, (upper + lower) / 2)
        head.paint(band(x[3:-3], upper[3:-3] + 0.5, teeth[3:-3]), (236, 230, 220), 0.6)
