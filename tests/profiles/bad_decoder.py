"""A child's work that goes wrong in the ways that a decoder can."""

import ctypes
import os
import time


def work(inputs, runner, progress):
    match inputs[0]:
        case b"crash":
            ctypes.string_at(0)
        case b"spin":
            progress(os.getpid())
            while True:
                pass
        case b"block":
            time.sleep(3600)
        case b"eat":
            eaten = []
            while len(eaten) < 100:
                eaten.append(b"x" * 10**7)
                time.sleep(0.02)
        case b"ask":
            from detector.face.closeups import has_face_encoder

            return [str(has_face_encoder(runner)).encode()]
        case b"plod":
            began = time.process_time()
            while time.process_time() - began < 3.5:
                progress(0)
                sum(range(10**5))
    return [name.encode() for name in os.environ]
