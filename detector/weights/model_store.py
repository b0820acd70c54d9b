"""Moved to detector.runners.model_store."""

from detector.networks.catalogue import BY_NAME
from detector.runners.model_store import ModelStore as ModelStore

WITHOUT_THE_RECOGNISER = BY_NAME["face_encoder"].if_missing
