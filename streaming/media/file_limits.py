"""What a file may ask of the machine. Each limit is above what a phone records."""

from dataclasses import dataclass

from common.errors import MienError

MAX_SIDE = 8192
MAX_PIXELS = MAX_SIDE * 4608  # 8K at 16:9
MAX_PIXELS_IN_ALL = 3840 * 2160 * 60 * 30 * 60  # half an hour of 4K at 60 frames a second
MAX_SHAPE = 8  # the long side over the short one, of the picture and of one pixel
MAX_TRACKS = 32
MAX_PACKETS_A_SECOND = {"video": 300, "audio": 2000}
BURST_SECONDS = 2  # a recorder may begin by writing what it had held back
SAMPLE_RATES = range(4000, 384_000 + 1)
MAX_CHANNELS = 16
MAX_STEP_BACK_SECONDS = 1.0  # more, and the media clock would pass over a stretch unseen

_EXPORT = "Export it as an ordinary video, such as 1080p at 30 frames a second."


@dataclass(frozen=True)
class Limits:
    name: str
    minutes: float

    def check_length(self, seconds: float) -> None:
        if seconds > self.minutes * 60:
            raise MienError(
                "too_long", f"{self.name} runs over {self.minutes:g} minutes. Use a shorter part."
            )

    def check_order(self, time: float, latest: float) -> None:
        if time < latest - MAX_STEP_BACK_SECONDS:
            raise MienError(
                "timestamps_restart",
                f"Time runs backwards in {self.name}, as in recordings that were glued "
                "together. Use them one by one, or export them as one video.",
            )

    def check_pace(self, kind: str, packets: int, seconds: float) -> None:
        if packets > (most := MAX_PACKETS_A_SECOND[kind]) * (seconds + BURST_SECONDS):
            raise self._exceeded(f"over {most} {kind} frames a second")

    def check_picture(self, width: int, height: int, pixel_aspect: float) -> None:
        if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
            raise self.picture_too_large()
        shapes = pixel_aspect, pixel_aspect * width / height
        if not all(1 / MAX_SHAPE <= shape <= MAX_SHAPE for shape in shapes):
            raise self._exceeded(f"a picture that is stretched beyond {MAX_SHAPE} to 1")

    def check_work(self, pixels: int) -> None:
        if pixels > MAX_PIXELS_IN_ALL:
            raise self._exceeded("more pixels in all than half an hour of 4K")

    def check_sound(self, rate: int, channels: int) -> None:
        if rate not in SAMPLE_RATES:
            low = SAMPLE_RATES[0] // 1000
            high = SAMPLE_RATES[-1] // 1000
            raise self._exceeded(f"sound at {rate} Hz, outside {low} to {high} kHz")
        if channels > MAX_CHANNELS:
            raise self._exceeded(f"over {MAX_CHANNELS} channels of sound")

    def picture_too_large(self) -> MienError:
        return self._exceeded(f"a picture larger than 8K ({MAX_SIDE}×{MAX_PIXELS // MAX_SIDE})")

    def _exceeded(self, what: str) -> MienError:
        return MienError("beyond_limits", f"{self.name} has {what}. {_EXPORT}")
