"""A folder of people: `<person>/enrol/*`, `<person>/genuine/*` and `<person>/fake/<method>-N`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from common.errors import MienError
from training.footage.tracking import first_videos, videos_in

# Generators that work alike. Any other is a family of its own.
FAMILIES = {
    "lip-sync GAN": "wav2lip talklip iplap dinet musetalk joygen",
    "lip-sync diffusion": """diff2lip diffdub latentsync lipforcing stabledub xdub
        edityourselfface edityourselfhead edityourselfmouth""",
    "warped photo": """makeittalk sadtalker anitalker dreamtalk eat edtalk float pdfgc vqtalker
        teller disenttalk real3dportrait omnitalker""",
    "photo diffusion": "hallo hallo3 aniportrait vexpress diffusedheads mocha moditalker",
    "reenactment": "fomm lia dpe mtia fadm liveportrait",
    "person-trained": "adnerf dfanerf dfrf genefacepp synctalk syncanimation",
    "swap": "faceswap canonswap",
}
# The families that pose each of the fusion's threats.
THREAT_FAMILIES = {
    "new_mouth": ("lip-sync GAN", "lip-sync diffusion"),
    "animated_photo": ("warped photo", "photo diffusion"),
    "driven_face": ("reenactment", "person-trained", "swap"),
}
_FAMILY_OF = {method: name for name, methods in FAMILIES.items() for method in methods.split()}


@dataclass(frozen=True)
class Person:
    name: str
    corpus: Path
    enrol: tuple[Path, ...]  # with none, the person is only tried as a first contact
    genuine: tuple[Path, ...]
    fakes: tuple[Path, ...]
    is_background: bool = False  # one real video, of which only the start is used

    @property
    def videos(self) -> tuple[Path, ...]:
        return self.enrol + self.genuine + self.fakes


def read_corpora(folders: Sequence[Path]) -> list[Person]:
    people = [person for folder in folders for person in _read(folder.resolve())]
    names = [person.name for person in people]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise MienError("bad_corpus", f"{repeated[0]} is in two of the folders. Rename one.")
    return people


def read_background(folder: Path) -> list[Person]:
    """Real people, laid out as `<person>/<video>`."""
    folder = folder.resolve()
    return [
        Person(video.relative_to(folder).parts[0], folder, (), (video,), (), is_background=True)
        for video in first_videos(folder)
    ]


def method_of(fake: Path) -> str:
    return re.sub(r"-\d+$", "", fake.stem)


def family_of(method: str) -> str:
    return _FAMILY_OF.get(method.lower(), method)


def is_other_day(genuine: str) -> bool:
    return Path(genuine).name.startswith("other-session")


def _read(folder: Path) -> list[Person]:
    people = []
    for own in sorted(folder.glob("*")):
        enrol, genuine, fakes = (tuple(videos_in(own / x)) for x in ("enrol", "genuine", "fake"))
        if enrol or genuine or fakes:
            people.append(Person(own.name, folder, enrol, genuine, fakes))
    if not any(person.genuine or person.fakes for person in people):
        raise MienError(
            "bad_corpus",
            f"Found nothing to try in {folder}. Lay it out as <person>/enrol/<video>, "
            "<person>/genuine/<video> and <person>/fake/<method>-<number>.mp4.",
        )
    return people
