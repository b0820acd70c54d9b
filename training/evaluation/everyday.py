"""Trials as customers call: in everyday rooms, in short answers, with an echo, and at length."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path

from detector.features import Features
from detector.measures.speech import speech_seconds
from detector.units import FPS, Array
from streaming.media.file_source import MediaFile
from streaming.verdict.tally import MIN_SPEECH_TO_ACCUSE
from training.evaluation.corpus import Person, is_other_day, method_of
from training.evaluation.footage import first_speech
from training.evaluation.trial import (
    ECHO,
    INTERRUPTION,
    LAST_ANSWER,
    LONG_CALL,
    SHORT_ANSWERS,
    Trial,
)
from training.evaluation.trial_runner import POOR_SECONDS, TrialRunner, seed_of
from training.footage.conversation import Leak, Script, conversation, quiet_conversation, samples_of
from training.footage.degradation import EVERYDAY_CONDITIONS

MIN_OWNER_SPEECH = 8  # seconds, in the clips from which a call is staged
OWNER_SECONDS = 14  # of each clip under a condition
CONVERSATION_SECONDS = 45  # about 15 s of speech
LONG_CALL_SECONDS = 600
ANSWER_SECONDS = 2  # `first_speech` adds one
INTERRUPTION_SECONDS = 7
# Fakes are many, so each is tried under two conditions, which are so far apart in the list.
FAKE_CONDITIONS = (0, 5)


@dataclass(frozen=True)
class EverydayTrials:
    runner: TrialRunner

    def jobs(self) -> Iterator[Callable[[], list[Trial]]]:
        for person in (x for x in self.runner.people if x in self.runner.enrolled):
            yield from (partial(self._try_owner, person, video) for video in person.genuine)
            yield from (partial(self._try_fake, person, video) for video in person.fakes)
            yield partial(self._try_long_calls, person)

    def _try_owner(self, person: Person, video: Path) -> list[Trial]:
        clip = self.runner.clip(person, video, self.runner.degradation)
        if not clip or speech_seconds([clip]) < MIN_OWNER_SPEECH:
            return []
        own = Trial.of(person, video)
        others = self.runner.others(person)[:1]
        both = [own, *(replace(own, person=other, label="impostor") for other in others)]
        calls = {
            name: self.runner.clip(person, video, degradation, OWNER_SECONDS)
            for name, degradation in EVERYDAY_CONDITIONS.items()
        }
        script = Script(seed_of(video), seconds=CONVERSATION_SECONDS)
        calls |= self._conversations(person, video, clip, script)
        return self._run(both, calls)

    def _try_fake(self, person: Person, video: Path) -> list[Trial]:
        clip = self.runner.clip(person, video, self.runner.degradation)
        if not clip or speech_seconds([clip]) < MIN_SPEECH_TO_ACCUSE:
            return []
        seed = seed_of(video)
        names = list(EVERYDAY_CONDITIONS)
        calls = {
            name: self.runner.clip(person, video, EVERYDAY_CONDITIONS[name], POOR_SECONDS)
            for name in (names[(seed + step) % len(names)] for step in FAKE_CONDITIONS)
        }
        calls |= self._conversations(person, video, clip, Script(seed))
        return self._run([Trial.of(person, video)], calls)

    def _try_long_calls(self, person: Person) -> list[Trial]:
        """The owner for ten minutes, and conversations that someone else takes over."""
        other_day = [video for video in person.genuine if is_other_day(video.name)]
        if not (own := self._joined(person, other_day) or self._joined(person, person.genuine)):
            return []
        file = f"{person.name}/genuine"
        long_call = quiet_conversation(own, Script(seconds=LONG_CALL_SECONDS)).features
        trials = self._run([Trial(person, person, file, "genuine")], {LONG_CALL: long_call})

        start = quiet_conversation(own, Script(seconds=CONVERSATION_SECONDS)).features
        for method, videos in groupby(person.fakes, method_of):
            if forged := self._joined(person, list(videos)):
                calls = {
                    SHORT_ANSWERS: Features.join([start, _after_a_pause(forged)]),
                    LAST_ANSWER: Features.join([start, _after_a_pause(forged, ANSWER_SECONDS)]),
                }
                trial = Trial(person, person, f"{person.name}/fake", "takeover", method)
                trials += self._run([trial], calls)
        for other in self.runner.others(person)[:1]:
            if stranger := self._joined(other, other.enrol):
                call = Features.join([start, stranger[: INTERRUPTION_SECONDS * FPS], start])
                trial = Trial(person, other, f"{other.name}/enrol", "takeover")
                trials += self._run([trial], {INTERRUPTION: call})
        return trials

    def _joined(self, person: Person, videos: Sequence[Path]) -> Features | None:
        clips = self.runner.clips(person, videos)
        return Features.join(clips) if speech_seconds(clips) >= MIN_OWNER_SPEECH else None

    def _conversations(
        self, person: Person, video: Path, clip: Features, script: Script
    ) -> dict[str, Features]:
        """The agent's voice is that of the next person in the folder."""
        stage = partial(
            conversation, clip, self._samples(video), self.runner.footage.runner, script
        )
        calls = {SHORT_ANSWERS: stage().features}
        for agent in self.runner.others(person)[:1]:
            calls[ECHO] = stage(Leak(self._samples(agent.enrol[0]))).features
        return calls

    def _samples(self, video: Path) -> Array:
        return samples_of(self.runner.degradation.apply(MediaFile(video)))

    def _run(self, trials: Sequence[Trial], calls: Mapping[str, Features | None]) -> list[Trial]:
        return [
            done
            for name, call in calls.items()
            for done in self.runner.run([replace(t, condition=name) for t in trials], call)
        ]


def _after_a_pause(clip: Features, seconds: float | None = None) -> Features:
    [spoken] = first_speech([clip], seconds) if seconds else [clip]
    return quiet_conversation(spoken, Script(agent_first=True)).features
