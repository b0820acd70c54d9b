"""An ID portrait on a first contact, with the face recogniser."""

import av
import cv2
import numpy as np

from tests.server.fixtures.calling import complete, play
from tests.support import code_of


def jpeg_of(video):
    with av.open(video) as file:
        return cv2.imencode(".jpg", next(file.decode(video=0)).to_ndarray(format="bgr24"))[1]


def test_a_caller_who_is_not_in_the_portrait_is_suspect(mien, all_models, corpus):
    mien.environment["MIEN_MODELS"] = str(all_models.folder)
    with mien.serve() as server:
        session = server.new_session(None, consent_attested=True)

        def put(picture):
            path, jpeg = f"/v1/sessions/{session['id']}/portrait", {"Content-Type": "image/jpeg"}
            return server.http.put(path, content=bytes(picture), headers=jpeg)

        blank = cv2.imencode(".jpg", np.zeros((200, 200, 3), np.uint8))[1]
        assert [code_of(put(bad)) for bad in (b"no picture", blank)] == ["bad_portrait"] * 2
        portrait = jpeg_of(corpus / "dev/d01/enrol/1.mp4")
        assert put(portrait).json()["has_portrait"]

        play(server, session, corpus / "dev/d04/genuine/same-session-1.mp4", seconds=14)
        assert code_of(put(portrait)) == "session_started"
        ended = complete(server, session)
        assert (ended["verdict"], ended["checks"]["face_match"]) == ("suspect", "fail")
        wanted = {"name": "new", "consent": True}
        refusal = server.http.post(f"/v1/sessions/{session['id']}/profile", json=wanted)
        assert code_of(refusal) == "cannot_enrol"
