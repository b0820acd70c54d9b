"""Footage cannot get into a profile by keeping `generated_face` from running."""

from dataclasses import replace

import av
import pytest

from common.errors import MienError
from detector.calibration.file import CalibrationFile
from detector.checks.generated_face import Flow
from detector.examiner import Examiner
from detector.features import Features
from detector.units import FPS
from profiles.enrolment.admission import check_not_generated
from streaming.features.stream import seconds_of
from streaming.media.file_source import MediaFile


def with_every_third_frame_dim(recording):
    for media in recording:
        if isinstance(media.frame, av.VideoFrame) and round(media.time * FPS) % 3 == 0:
            dim = media.frame.to_ndarray(format="rgb24") // 8
            media = replace(media, frame=av.VideoFrame.from_ndarray(dim, "rgb24"))
        yield media


def test_footage_that_gives_no_flow_is_refused(clip, runner, checkpoint):
    recording = with_every_third_frame_dim(MediaFile(clip(seconds=6)))
    spoiled = Features.join([*seconds_of(recording, runner)])
    screen = Examiner(runner, checkpoint, CalibrationFile.load().calibration)
    with pytest.raises(MienError) as refusal:
        check_not_generated(["a"], [spoiled], screen)
    assert refusal.value.code == "low_frame_rate"

    check_not_generated(["a"], [spoiled], replace(screen, checks_off={"generated_face"}))
    stored_before_flow = {key: x for key, x in spoiled.extracted.items() if key != Flow.key()}
    check_not_generated(["a"], [replace(spoiled, extracted=stored_before_flow)], screen)
