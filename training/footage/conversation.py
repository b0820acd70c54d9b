"""Stages a conversation from a speech: short answers, and pauses in which the same face listens.

It works on features, so no picture is tracked again. The clip may be real or forged.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, get_args

import av
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from detector.checks.catalogue import EXTRACTORS
from detector.face.geometry import MOUTH_CORNERS, mouth_opening
from detector.features import Features, RawSecond, Still
from detector.measures.speech import speech_frames
from detector.runtime import Runner
from detector.units import FPS, SAMPLE_RATE, SAMPLES_PER_FRAME, Array
from streaming.features.sound import SoundEncoder, VoiceGate
from streaming.media.clock import AudioClock
from streaming.media.frames import Media

Manner = Literal["resting", "nodding", "smiling", "moving_lips"]

ANSWER_SECONDS = (2.0, 4.0)  # of speech
LONG_PAUSE_SECONDS = (9.0, 12.0)  # longer than a window
REST_FRAMES = 12  # the calmest stretch of the clip, which a pause plays to and fro
REST_SPEED = 0.5
TURN_FRAMES = 6  # in which the face goes from an answer to its rest, or back
NOD_RADIANS = 0.08
# These four are shares of the distance between the eyes' outer corners. Speech opens by about 0.15.
SMILE = (0.04, 0.05)  # the mouth opens and widens by so much
LIP_PARTING = 0.04
MAX_REST_MOTION = 0.01  # a standard deviation. Some clips have no stretch without talk
LIP_JITTER = 0.0015  # the tracker's, from frame to frame
MIN_ROOM_TONE_DOWN_DB = 35.0  # a clip with no silence does not show its room


@dataclass(frozen=True)
class Script:
    """How a conversation goes. The same script and clip give the same call."""

    seed: int = 0
    pause_seconds: float = 5.0
    long_pause_share: float = 0.2
    agent_first: bool = False  # the call begins with a pause
    manners: Sequence[Manner] = get_args(Manner)  # each pause takes one at random
    seconds: float | None = None  # answers are drawn at random to fill so long a call


class Leak(NamedTuple):
    """What the microphone picks up in the pauses, such as the agent's voice."""

    samples: Array  # repeated if they are too few
    down_db: float = 12.0  # against the caller's speech


class Conversation(NamedTuple):
    features: Features
    is_answer: Array  # bool [T]


def quiet_conversation(clip: Features, script: Script) -> Conversation:
    """With silent pauses. The sound's features are the clip's own, so it runs no network."""
    call, sources, is_answer = _cut(clip, script)
    extracted = {key: rows.copy() for key, rows in call.extracted.items()}
    for rows in extracted.values():
        rows[~is_answer] = 0
    call = replace(call, voice=call.voice & is_answer, extracted=extracted)
    return Conversation(_with_stills(call, clip, sources), is_answer)


def conversation(
    clip: Features, samples: Array, runner: Runner, script: Script, leak: Leak | None = None
) -> Conversation:
    """With its sound put together from the clip's `samples`, and heard as a call's is."""
    call, sources, is_answer = _cut(clip, script)
    own = _by_frame(samples, len(clip))
    level = _level(own)
    tone = min(np.quantile(own.std(1), 0.05), level * 10 ** (-MIN_ROOM_TONE_DOWN_DB / 20))
    pauses = np.random.default_rng(script.seed).normal(0, tone, own[sources[~is_answer]].shape)
    if leak:
        gain = level / _level(_by_frame(leak.samples)) * 10 ** (-leak.down_db / 20)
        pauses += gain * np.resize(leak.samples, pauses.shape)
    sound = own[sources]
    sound[~is_answer] = pauses.clip(-1, 1)

    gate = VoiceGate()
    encoder = SoundEncoder(runner)
    seconds = _by_second(sound.ravel(), len(call))
    call = replace(
        call,
        voice=np.concatenate([gate.mark(x) for x in seconds])[: len(call)],
        audio=np.concatenate([encoder.encode(x, np.ones(FPS)) for x in seconds])[: len(call)],
    )
    call = with_sound_extracted(_with_stills(call, clip, sources), sound.ravel(), runner)
    return Conversation(call, is_answer)


def with_sound_extracted(clip: Features, samples: Array, runner: Runner) -> Features:
    """Runs the extractors that read sound, in place of what the clip holds of them."""
    extracted = dict(clip.extracted)
    seconds = _by_second(samples, len(clip))
    voices = np.pad(clip.voice, (0, -len(clip) % FPS)).reshape(-1, FPS)
    stills = np.bincount(np.flatnonzero(clip.has_mouth) // FPS, minlength=len(seconds))
    no_picture = Still(np.zeros(0), np.zeros(0))
    for extractor in (kind(runner) for kind in EXTRACTORS if kind.reads_sound):
        rows = [
            extractor.measure(RawSecond(second, voice, [], [], [no_picture] * count))
            for second, voice, count in zip(seconds, voices, stills, strict=True)
        ]
        extracted[extractor.key()] = np.concatenate(rows)[: len(clip)]
    return replace(clip, extracted=extracted)


def samples_of(recording: Iterable[Media]) -> Array:
    """A recording's sound, on the clock that its features are on."""
    clock = AudioClock()
    for media in recording:
        if isinstance(media.frame, av.AudioFrame):
            clock.place(media.time, media.frame)
    seconds = [clock.take(second)[0] for second in range(clock.end // SAMPLE_RATE + 1)]
    return np.concatenate(seconds)[: clock.end]


def _cut(clip: Features, script: Script) -> tuple[Features, Array, Array]:
    """The call with no stills, the clip's frame behind each of its own, and which are answers."""
    random = np.random.default_rng(script.seed)
    rest = _calmest(clip)
    turns = []
    for answer in _answers(clip, script, random):
        is_long = random.random() < script.long_pause_share
        seconds = random.uniform(*LONG_PAUSE_SECONDS) if is_long else script.pause_seconds
        steps = np.arange(round(seconds * FPS)) * REST_SPEED / max(1, len(rest) - 1)
        turns += [(rest[0] + np.abs(steps % 2 - 1) * (len(rest) - 1), False), (answer, True)]
        if script.seconds and sum(len(places) for places, _ in turns[1:]) >= script.seconds * FPS:
            break
    turns = turns[0 if script.agent_first else 1 :]

    places = np.concatenate([places for places, _ in turns])
    is_answer = np.concatenate([np.full(len(places), answers) for places, answers in turns])
    sources = places.round().astype(int)
    landmarks = _between(clip.landmarks, places)
    placement = _between(clip.placement, places)
    gestures = _mouth_gestures(clip)
    for start, stop in _runs(~is_answer):
        manner = script.manners[int(random.integers(len(script.manners)))]
        landmarks[start:stop] = _listening(landmarks[start:stop], manner, gestures, random)
        for rows in (landmarks, placement):
            _ease(rows, start, stop)
    call = Features(
        landmarks=landmarks.astype(np.float16),
        placement=placement,
        sight=clip.sight[sources],
        audio=clip.audio[sources],
        heard=clip.heard[sources] | ~is_answer,
        voice=clip.voice[sources],
        has_mouth=np.zeros_like(is_answer),
        extracted={key: x[sources] for key, x in clip.extracted.items() if len(x) == len(clip)},
    )
    return call, sources, is_answer


def _answers(clip: Features, script: Script, random: np.random.Generator) -> Iterator[Array]:
    """The frames of each answer. A clip with too little speech to cut is one answer."""
    spoken = np.flatnonzero(speech_frames(clip))
    least, most = (round(seconds * FPS) for seconds in ANSWER_SECONDS)
    if not len(spoken):
        spoken = np.arange(len(clip))
    while script.seconds:
        length = min(int(random.integers(least, most + 1)), len(spoken))
        start = random.integers(len(spoken) - length + 1)
        yield np.arange(spoken[start], spoken[start + length - 1] + 1)
    while len(spoken):
        length = len(spoken)
        if length > most:
            length = int(random.integers(least, min(most, length - least) + 1))
        yield np.arange(spoken[0], spoken[length - 1] + 1)
        spoken = spoken[length:]


def _calmest(clip: Features) -> Array:
    """The frames of the stretch in which the mouth moves least, with the face in view."""
    length = min(REST_FRAMES, len(clip))
    motion = sliding_window_view(mouth_opening(clip.landmarks), length).std(1)
    unseen = sliding_window_view(~clip.visible, length).sum(1)
    return np.arange(length) + int(np.argmin(motion + unseen))


def _mouth_gestures(clip: Features) -> Array:
    """[2,468,3]: how this person's landmarks move as the mouth opens, and as it widens."""
    points = clip.landmarks[clip.visible].astype(np.float32)
    left, right = MOUTH_CORNERS
    width = np.linalg.norm(points[:, left] - points[:, right], axis=1)
    causes = np.column_stack([mouth_opening(points), width, np.ones_like(width)])
    slopes = np.tensordot(np.linalg.pinv(causes), points, 1)
    return slopes[:2]


def _listening(face: Array, manner: Manner, gestures: Array, random: np.random.Generator) -> Array:
    """Adds to a face at rest what a listener does."""
    times = np.arange(len(face)) / FPS

    def now_and_then(count: int, seconds: float) -> Array:
        """From 0 to 1 and back, so many times, each for about so long."""
        middles = random.uniform(0, times[-1], (count, 1))
        swells: Array = np.exp(-np.square(3 * (times - middles) / seconds)).max(0)
        return swells

    calming = MAX_REST_MOTION / max(MAX_REST_MOTION, mouth_opening(face).std())
    face = face.mean(0) + calming * (face - face.mean(0))
    face = face + np.tensordot(random.normal(0, LIP_JITTER, (len(face), 2)), gestures, 1)
    if manner == "smiling":
        face = face + np.multiply.outer(now_and_then(1, 2.5), np.tensordot(SMILE, gestures, 1))
    if manner == "moving_lips":
        face = face + np.multiply.outer(now_and_then(3, 0.6), LIP_PARTING * gestures[0])
    if manner == "nodding":
        pitch = NOD_RADIANS * now_and_then(2, 1.5) * np.sin(2 * np.pi * 2 * times)
        turned = (face[..., 1] + 1j * face[..., 2]) * np.exp(1j * pitch)[:, None]
        face = np.stack([face[..., 0], turned.real, turned.imag], -1)
    return face


def _ease(rows: Array, start: int, stop: int) -> None:
    """Leads a pause in from the answer before it, and out to the next, without a jump."""
    steps = np.arange(1, min(TURN_FRAMES, (stop - start) // 2) + 1)
    for edge, frames in ((start - 1, start - 1 + steps), (stop, stop - steps)):
        for frame, share in zip(frames, steps / TURN_FRAMES, strict=True) if edge >= 0 else ():
            rows[frame] = rows[edge] + share * (rows[frame] - rows[edge])


def _with_stills(call: Features, clip: Features, sources: Array) -> Features:
    """Gives each second with a voice a still: the clip's that is nearest to what it shows."""
    taken = np.flatnonzero(clip.has_mouth)
    opening = np.where(call.visible, mouth_opening(call.landmarks), -1)
    has_mouth = np.zeros(len(call), bool)
    nearest = []
    for start in range(0, len(call) if len(taken) else 0, FPS):
        second = slice(start, start + FPS)
        if (call.voice[second] & call.visible[second]).any():
            has_mouth[start + opening[second].argmax()] = True
            shown = np.quantile(sources[second][call.voice[second]], 0.5, method="lower")
            nearest.append(np.abs(taken // FPS - shown // FPS).argmin())
    stills = {key: x[nearest] for key, x in clip.extracted.items() if len(x) != len(clip)}
    return replace(call, has_mouth=has_mouth, extracted={**call.extracted, **stills})


def _between(rows: Array, places: Array) -> Array:
    """The rows at these places, which may lie between two frames."""
    before = rows[np.floor(places).astype(int)].astype(np.float32)
    share = np.expand_dims(places % 1, tuple(range(1, rows.ndim))).astype(np.float32)
    mixed: Array = before + share * (rows[np.ceil(places).astype(int)] - before)
    return mixed


def _runs(mask: Array) -> Array:
    """The start and the stop of each run of marked frames."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def _level(frames: Array) -> float:
    """The root mean square of the louder half, so that silences do not count."""
    power = np.sort(frames.var(1))
    return float(np.sqrt(power[len(power) // 2 :].mean() + 1e-12))


def _by_frame(samples: Array, frames: int | None = None) -> Array:
    size = (frames or len(samples) // SAMPLES_PER_FRAME + 1) * SAMPLES_PER_FRAME
    return np.pad(samples, (0, size))[:size].astype(np.float32).reshape(-1, SAMPLES_PER_FRAME)


def _by_second(samples: Array, frames: int) -> Array:
    return _by_frame(samples, frames + -frames % FPS).reshape(-1, SAMPLE_RATE)
