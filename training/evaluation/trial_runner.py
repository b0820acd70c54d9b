"""Enrols a corpus's people and runs their trials, by the code that calls run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from pathlib import Path

from common.errors import MienError
from common.files import digest_of
from detector.examiner import Examiner
from detector.features import Features
from detector.measures.speech import speech_seconds
from detector.runners.devices import DeviceChoice
from detector.units import FPS, Array
from detector.weights.checkpoint import Checkpoint
from profiles.enrolment.fit import fit_profile
from profiles.enrolment.footage import MIN_SPEECH_SECONDS, check_enough_speech, check_usable
from streaming.pipeline import RECORDING, Pipeline
from training.evaluation.corpus import Person, is_other_day, method_of
from training.evaluation.footage import Footage, dubbed, first_speech, joined, takeover
from training.evaluation.scores import likeness, log_covariance
from training.evaluation.trial import JOINED, RANDOM_COPY, RANDOM_ROOM, SWAPPED, Label, Trial
from training.footage.degradation import Degradation, any_degradation, any_room

MAX_PROFILES_AN_IMPOSTOR = 20  # or the work would grow with the square of the people
EQUAL_SECONDS = 4
# How much of a clip is used: as a first contact, of the background, and of each degraded copy.
SCREEN_SECONDS = 10
BACKGROUND_SECONDS = 8
POOR_SECONDS = 8
COPY_SECONDS = 6
ROOM_SECONDS = 5
SWAPPED_SECONDS = 30  # of the enrolment, when it is the trial
SWAPPED_IMPOSTORS = 3


@dataclass(frozen=True)
class Enrolled:
    examiner: Examiner
    baseline: Array | None


@dataclass
class TrialRunner:
    people: Sequence[Person]
    footage: Footage
    first_contact: Examiner
    degradation: Degradation
    device: DeviceChoice
    enrolled: dict[Person, Enrolled] = field(default_factory=dict)
    faults: set[str] = field(default_factory=set)

    @property
    def checkpoint(self) -> Checkpoint:
        return self.first_contact.checkpoint

    def enrol(self, person: Person, seconds: float | None) -> None:
        """A person with too little usable speech gets no profile, and their trials no score."""
        try:
            clips = [self.footage.features(video, Degradation()) for video in person.enrol]
            for video, clip in zip(person.enrol, clips, strict=True):
                check_usable(clip, video.name)
            clips = first_speech(clips, seconds) if seconds else clips
            check_enough_speech(clips)
        except MienError as error:
            self.faults.add(f"{person.name} was not enrolled: {error.message}")
            return
        self.enrolled[person] = self._fit(clips)

    def _fit(self, clips: Sequence[Features]) -> Enrolled:
        runner = self.footage.runner
        fitted = fit_profile(clips, runner, self.checkpoint, self.device, lambda _: None)
        examiner = replace(self.first_contact, reference=fitted.reference)
        return Enrolled(examiner, log_covariance(clips, self.checkpoint.front_end.basis))

    def jobs(
        self, poor_conditions: Sequence[Degradation], random_copies: bool
    ) -> Iterator[Callable[[], list[Trial]]]:
        """Each gives some trials, and needs only one person's clips in memory."""
        for person in self.people:
            for video in person.videos:
                yield partial(self._try_clip, person, video, poor_conditions, random_copies)
        for person in self.people:
            if person.enrol:
                yield partial(self._try_staged, person)
                yield partial(self._try_swapped, person)

    def clip(
        self, person: Person, video: Path, degradation: Degradation, seconds: int | None = None
    ) -> Features | None:
        try:
            return self.footage.features(video, degradation, seconds)
        except MienError as error:
            self.faults.add(f"{video.relative_to(person.corpus)} has no score: {error.message}")
            return None

    def others(self, speaker: Person) -> list[Person]:
        """Those whom the speaker impersonates: the next ones in the same folder."""
        peers = [
            person for person in self.people if person.corpus == speaker.corpus and person.enrol
        ]
        place = peers.index(speaker)
        return (peers[place + 1 :] + peers[:place])[:MAX_PROFILES_AN_IMPOSTOR]

    def _try_clip(
        self, person: Person, video: Path, poor: Sequence[Degradation], random_copy: bool
    ) -> list[Trial]:
        is_fake = video in person.fakes
        own = Trial.of(person, video)
        if video in person.enrol:
            return [self.screen(own, self.clip(person, video, self.degradation))]

        seconds = BACKGROUND_SECONDS if person.is_background else None
        clip = self.clip(person, video, self.degradation, seconds)
        trials = [self.screen(own, clip)]
        if person.enrol:
            trials += self.run([own] if is_fake else self._with_impostors(own), clip)
            if not is_fake and clip and (dub := dubbed(clip)):
                trials += self.run([replace(own, label="dubbed")], dub)

        # The standard conditions are tried only where they have a profile to meet.
        copies = [(str(x), x, POOR_SECONDS) for x in poor if person.enrol]
        if random_copy:
            copies.append((RANDOM_COPY, any_degradation(seed_of(video)), COPY_SECONDS))
            copies.append((RANDOM_ROOM, any_room(seed_of(video)), ROOM_SECONDS))
        for name, degradation, length in copies:
            trial = replace(own, condition=name)
            degraded = self.clip(person, video, degradation, length)
            trials.append(self.screen(trial, degraded))
            trials += self.run([trial] if person.enrol else [], degraded)
        return trials

    def screen(self, trial: Trial, clip: Features | None) -> Trial:
        """Tries the clip's start as a first contact."""
        trial = replace(trial, is_first_contact=True)
        return _verify(trial, clip[: SCREEN_SECONDS * FPS], self.first_contact) if clip else trial

    def _try_staged(self, person: Person) -> list[Trial]:
        own = self.clips(person, person.genuine)
        trials = []
        if short := joined(own):
            trial = Trial(person, person, f"{person.name}/genuine", "genuine", condition=JOINED)
            trials += self.run(self._with_impostors(trial), short)

        intruders = [(other, "", other.genuine) for other in self.others(person)[:1]]
        intruders += [
            (person, name, tuple(made)) for name, made in groupby(person.fakes, method_of)
        ]
        for speaker, method, videos in intruders:
            if call := takeover(own, self.clips(speaker, videos)):
                file = f"{speaker.name}/{'fake' if method else 'genuine'}"
                trials += self.run([Trial(person, speaker, file, "takeover", method)], call)
        return trials

    def _try_swapped(self, person: Person) -> list[Trial]:
        """Enrols from the genuine clips, and tries the enrolment, the fakes and a few impostors.

        Each other day with enough speech makes a profile. With no such day, all the clips make one.
        """
        if person not in self.enrolled:
            return []
        days = [[video] for video in person.genuine if is_other_day(video.name)]
        profiles = [videos for videos in days if self._can_enrol(person, videos)]
        if not profiles and self._can_enrol(person, person.genuine):
            profiles = [list(person.genuine)]
        trials = []
        for videos in profiles:
            enrolled = self._fit(self._spoken(person, videos))
            for trial, clip in self._against_swapped(person):
                source = videos[0].relative_to(person.corpus).as_posix()
                trial = replace(trial, condition=SWAPPED, enrolled_from=source)
                trials.append(_verify(trial, clip, enrolled.examiner))
        return trials

    def _against_swapped(self, person: Person) -> Iterator[tuple[Trial, Features]]:
        for speaker in (person, *self.others(person)[:SWAPPED_IMPOSTORS]):
            if clips := self.clips(speaker, speaker.enrol):
                label: Label = "genuine" if speaker == person else "impostor"
                seconds = SWAPPED_SECONDS if speaker == person else SCREEN_SECONDS
                trial = Trial(person, speaker, f"{speaker.name}/enrol", label)
                yield trial, Features.join(clips)[: seconds * FPS]
        for video in person.fakes:
            if clip := self.clip(person, video, self.degradation):
                yield Trial.of(person, video), clip

    def _can_enrol(self, person: Person, videos: Sequence[Path]) -> bool:
        return speech_seconds(self._spoken(person, videos)) >= MIN_SPEECH_SECONDS

    def _spoken(self, person: Person, videos: Sequence[Path]) -> list[Features]:
        clips = (self.clip(person, video, Degradation()) for video in videos)
        return [clip for clip in clips if clip and speech_seconds([clip]) >= 1]

    def clips(self, person: Person, videos: Sequence[Path]) -> list[Features]:
        return [clip for video in videos if (clip := self.clip(person, video, self.degradation))]

    def _with_impostors(self, own: Trial) -> list[Trial]:
        return [own, *(replace(own, person=p, label="impostor") for p in self.others(own.speaker))]

    def run(self, trials: Sequence[Trial], clip: Features | None) -> list[Trial]:
        if clip is None:
            return list(trials)
        basis = self.checkpoint.front_end.basis
        whole, start = (log_covariance([x], basis) for x in (clip, clip[: EQUAL_SECONDS * FPS]))
        return [
            replace(
                _verify(trial, clip, enrolled.examiner),
                baseline=likeness(whole, enrolled.baseline),
                baseline_of_start=likeness(start, enrolled.baseline),
            )
            if (enrolled := self.enrolled.get(trial.person))
            else trial
            for trial in trials
        ]


def seed_of(video: Path) -> int:
    return int(digest_of(video)[:8], 16)


def _verify(trial: Trial, clip: Features, examiner: Examiner) -> Trial:
    seconds = Pipeline(RECORDING, examiner).run_features(clip)
    readings = [second.readings for second in seconds if second.readings]
    return replace(trial, steps=[second.event for second in seconds], readings=readings)
