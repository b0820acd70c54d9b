"""One face under two names."""

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import delete, select

from detector.measures.face_print import FacePrint
from profiles.duplicates import PrintIndex, StoredPrint, forget_prints, print_of
from streaming.synthetic import OWNER


def test_a_second_enrolment_is_flagged_and_never_refused(mien, services, clip):
    first = services.profiles.find("owner").id
    with services.database.begin() as db:
        db.execute(delete(StoredPrint))  # as after an upgrade
    assert services.profiles.duplicates.print_the_next()
    assert not services.profiles.duplicates.print_the_next()

    said = mien.run("enroll", "alias", clip(OWNER, 16, seed=5), "--consent", expect=0).stdout
    assert first in said
    alias = services.profiles.find("alias")
    assert (alias.status, alias.duplicates) == ("ready", [{"kind": "same_face", "id": first}])

    face = print_of(services.profiles.usable_reference(first))
    assert {x.id for x in services.profiles.duplicates.same_faces(face)} == {first, alias.id}
    services.people.erase(first, "a test")
    assert [x.id for x in services.profiles.duplicates.same_faces(face)] == [alias.id]
    with services.database() as db:
        assert list(db.scalars(select(StoredPrint.id))) == [alias.id]


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.sampled_from(["store", "forget", "search"]), st.integers(0, 3))))
def test_an_index_follows_what_other_replicas_store_and_erase(services, steps):
    reader, writer = (PrintIndex(services.database, services.models, "session") for _ in range(2))
    size = len(services.models.calibration_file.calibration.shape_metric.centre)
    random = np.random.default_rng(0)
    held = {}
    with services.database.begin() as db:
        db.execute(delete(StoredPrint))
    for action, number in (*steps, ("search", 0)):
        name = f"sess_{number}"
        with services.database.begin() as db:
            if action == "store":
                held[name] = FacePrint(random.normal(0, 0.1, size), None)
                writer.store(db, name, held[name])
            elif action == "forget":
                held.pop(name, None)
                forget_prints(db, [name])
        for name, face in held.items() if action == "search" else ():
            nearest, count = reader.nearest(face, but="")
            fresh = PrintIndex(services.database, services.models, "session").nearest(face, but="")
            assert (nearest.keys(), count, next(iter(nearest))) == (held.keys(), len(held), name)
            assert np.allclose(list(nearest.values()), list(fresh[0].values()), atol=0.05)
