import json

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from common.errors import MienError
from detector.checks.catalogue import CHECK_NAMES
from server.reports.report import build_report
from server.reports.signing import SigningKey, sign, verify
from server.sessions.decisions import DecisionRequest
from streaming.wording import CHECKS
from tests.support import DESK, refused_with


@pytest.fixture
def report(services, new_session, record_call, travel):
    """The owner, a lost connection, and then a stranger."""
    record_call(session_id := new_session(reference="<b>Zoë</b>, =1+1"))
    travel(seconds=12)
    record_call(session_id, "stranger")
    with refused_with("session_not_completed"):
        build_report(services.database, session_id)
    services.lifecycle.end(session_id, "completed")
    services.sessions.decide(session_id, DecisionRequest(outcome="reject"), DESK)
    return build_report(services.database, session_id)


def test_a_report_says_what_happened_when_and_on_what_grounds(report, checkpoint):
    assert (report["verdict"], report["next_step"]) == ("suspect", "review")
    assert (report["decision"]["by"], report["consent"]["via"]) == (DESK.name, "enrolment")
    assert report["profile"]["enrolments"][0]["method"] == "cli"
    flagged = [(x["kind"], x["start"], x["end"]) for x in report["timeline"]["flagged"]]
    assert flagged == [("unseen", 7, 12), ("failed", 14, 19)]
    assert set(report["explanations"]) == set(CHECKS) == set(CHECK_NAMES)
    assert report["model"]["checkpoint"] == checkpoint.id
    assert all(row["count"] for row in report["model"]["error_rates"]["rows"])


def test_a_report_verifies_anywhere_and_only_as_it_was_signed(mien, services, report, tmp_path):
    signed = sign(report, services.keyring.signing_key).model_dump()
    (file := tmp_path / "report.json").write_text(json.dumps(signed, indent=1, sort_keys=True))
    key = mien.run("report", "key", expect=0).stdout.strip()
    elsewhere = tmp_path / "elsewhere"
    done = mien.run("report", "verify", file, "--key", key, expect=0, MIEN_HOME=str(elsewhere))
    assert "suspect" in done.stdout
    assert not elsewhere.exists()

    text = json.dumps(signed)
    better = {**report, "verdict": "genuine"}
    forgeries = {
        json.dumps({**signed, "report": better}): "was changed",
        sign(better, Ed25519PrivateKey.generate()).model_dump_json(): "not signed with this key",
        text.replace('"format"', '"verdict": "genuine", "format"'): "not a signed",
        json.dumps({"verdict": "genuine", **signed}): "not a signed",
        text[:-20]: "not a signed",
    }
    for content, cause in forgeries.items():
        with pytest.raises(MienError, match=cause):
            verify(content.encode(), key)
    assert key == SigningKey.of(services.keyring.signing_key).public_key
