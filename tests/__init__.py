"""The tests. None of them may ask the face recogniser's maker for it, even by starting mien."""

import os

os.environ["DLIB_MODELS_URL"] = ""
