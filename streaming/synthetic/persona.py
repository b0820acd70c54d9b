"""What stays the same about a synthetic caller from one clip to the next."""

from dataclasses import dataclass

Colour = tuple[int, int, int]


@dataclass(frozen=True)
class Persona:
    """Lengths are pixels of a 480-line frame, from the point between the eyes; y grows down."""

    # Shape. Widths are measured from the midline.
    cheek_width: float
    jaw_width: float
    chin_y: float
    eye_x: float
    eye_height: float
    brow_y: float
    nose_y: float
    nose_width: float
    mouth_y: float
    mouth_width: float
    lip_thickness: float
    hair_y: float
    # Colours, in RGB.
    skin: Colour
    lips: Colour
    iris: Colour
    hair: Colour
    shirt: Colour
    # Habits of speech.
    jaw_drop: float
    lip_spread: float  # Change in mouth width on a vowel, as a share; negative rounds the lips.
    lopsidedness: float  # How far one corner of the mouth rises above the other.
    brow_raise: float
    blinks_per_second: float
    syllables_per_second: float
    pitch_hz: float


OWNER = Persona(
    cheek_width=94, jaw_width=64, chin_y=122, eye_x=46, eye_height=10, brow_y=-27,
    nose_y=42, nose_width=16, mouth_y=72, mouth_width=35, lip_thickness=10, hair_y=135,
    skin=(232, 186, 158), lips=(194, 104, 104), iris=(70, 104, 84), hair=(84, 50, 36),
    shirt=(44, 110, 122),
    jaw_drop=25, lip_spread=0.16, lopsidedness=0, brow_raise=9,
    blinks_per_second=0.2, syllables_per_second=3.2, pitch_hz=195,
)  # fmt: skip

STRANGER = Persona(
    cheek_width=88, jaw_width=80, chin_y=146, eye_x=37, eye_height=7.5, brow_y=-19,
    nose_y=58, nose_width=22, mouth_y=94, mouth_width=34, lip_thickness=8, hair_y=0,
    skin=(198, 146, 112), lips=(160, 92, 84), iris=(78, 50, 34), hair=(38, 32, 32),
    shirt=(150, 84, 56),
    jaw_drop=15, lip_spread=-0.2, lopsidedness=7, brow_raise=0,
    blinks_per_second=0.7, syllables_per_second=5.0, pitch_hz=112,
)  # fmt: skip
