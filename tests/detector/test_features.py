import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from detector.features import Features


def numbered(has_mouth):
    """Every row holds its frame's number."""
    frames = np.arange(len(has_mouth))
    has_mouth = np.array(has_mouth, bool)
    return Features(*[frames] * 6, has_mouth, {"flow": frames, "mouths": frames[has_mouth]})


edges = st.none() | st.integers(-40, 40)


@given(st.lists(st.booleans(), max_size=30), edges, edges)
def test_each_mouth_stays_with_its_frame(has_mouth, start, stop):
    part = numbered(has_mouth)[start:stop]
    twice = Features.from_bytes(Features.join([part, part]).to_bytes())
    assert twice.extracted["flow"].tolist() == twice.sight.tolist()
    assert twice.extracted["mouths"].tolist() == twice.sight[twice.has_mouth].tolist()
