"""Records MediaPipe's own landmarks for the frames that test_tracker.py tracks.

Run it from the repository's root, in an environment of its own with mediapipe==0.10.21 and av:
`python -m tests.detector.face.record_mediapipe`.
"""

from pathlib import Path

import numpy as np

from streaming.synthetic import STRANGER, video_frames

RECORDING = Path(__file__).with_name("mediapipe_landmarks.npy")
WIDTH = 640
HEIGHT = 480
KEPT_FRAMES = slice(9, None, 10)


def frames():
    return video_frames(STRANGER, 2, seed=3, size=(WIDTH, HEIGHT))


if __name__ == "__main__":
    import mediapipe

    mesh = mediapipe.solutions.face_mesh.FaceMesh(refine_landmarks=True)
    faces = [mesh.process(frame).multi_face_landmarks[0].landmark[:468] for frame in frames()]
    points = np.array([[(point.x, point.y, point.z) for point in face] for face in faces])
    np.save(RECORDING, (points[KEPT_FRAMES] * (WIDTH, HEIGHT, WIDTH)).astype(np.float32))
