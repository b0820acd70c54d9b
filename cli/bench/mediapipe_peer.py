"""Prints MediaPipe's CPU seconds a frame. It runs in MediaPipe's environment, without mien."""

import sys
import time

import numpy as np

if __name__ == "__main__":
    import mediapipe

    pictures = np.load(sys.argv[1])
    mesh = mediapipe.solutions.face_mesh.FaceMesh(refine_landmarks=True)
    mesh.process(pictures[0])
    start = time.process_time()
    for picture in pictures:
        mesh.process(picture)
    print((time.process_time() - start) / len(pictures))
