"""The private parts of aiortc and aioice that the adapter relies on.

Setting an attribute that has moved raises nothing, so a new version could drop a limit unseen.
"""

import ast
import asyncio
import inspect
from importlib.metadata import version
from pathlib import Path

import pytest
from aiortc import RTCCertificate
from aiortc.jitterbuffer import JitterBuffer

from server.sources.webrtc import adapter
from server.sources.webrtc.connection import new_connection

ROOT = Path(__file__).parents[3]
ADAPTER = Path(adapter.__file__)

# A method has the names of its required parameters, and any other attribute has None.
PARTS = {
    "connection": {"_RTCPeerConnection__iceTransports": None},
    "ice_transport": {"_connection": None, "_recv": []},
    "agent": {
        "_closing": None,
        "_protocols": None,
        "get_component_candidates": ["component", "addresses"],
    },
    "certificate": {"_create_ssl_context": ["srtp_profiles"]},
    "sctp": {"_handle_data": ["data"]},
    "sender": {"_RTCRtpSender__rtp_time": None, "_send_keyframe": []},
    "receiver": {
        "_RTCRtpReceiver__codecs": None,
        "_RTCRtpReceiver__decoder_error": None,
        "_RTCRtpReceiver__decoder_queue": None,
        "_RTCRtpReceiver__jitter_buffer": None,
        "_RTCRtpReceiver__last_packet": None,
        "_RTCRtpReceiver__rtx_ssrc": None,
        "_RTCRtpReceiver__timestamp_mapper": None,
        "_handle_rtcp_packet": ["packet"],
        "_send_rtcp_pli": ["media_ssrc"],
    },
    "timestamp_mapper": {"_origin": None},
    "jitter_buffer": {
        "_capacity": None,
        "_origin": None,
        "_packets": None,
        "_remove_frames": ["keep"],
        "remove": ["count"],
        "smart_remove": ["count"],
    },
}


async def owners():
    """A real object for each key of PARTS. One that is reached by a moved part is None."""
    connection = new_connection()
    connection.createDataChannel("chat")
    transceiver = connection.addTransceiver("video")
    ice_transport = transceiver.sender.transport.transport
    await connection.close()
    return {
        "connection": connection,
        "ice_transport": ice_transport,
        "agent": getattr(ice_transport, "_connection", None),
        "certificate": RTCCertificate.generateCertificate(),
        "sctp": connection.sctp,
        "sender": transceiver.sender,
        "receiver": transceiver.receiver,
        "timestamp_mapper": vars(transceiver.receiver).get("_RTCRtpReceiver__timestamp_mapper"),
        "jitter_buffer": JitterBuffer(16),
    }


def required_parameters(method):
    return [x.name for x in inspect.signature(method).parameters.values() if x.default is x.empty]


def private_parts(path):
    """Those that a module uses on an object other than its own."""
    return {
        node.attr
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute)
        and node.attr.startswith("_")
        and not node.attr.endswith("__")
        and ast.unparse(node.value) != "self"
    }


@pytest.mark.parametrize("owner", PARTS)
def test_each_private_part_is_where_the_adapter_expects_it(owner):
    found = asyncio.run(owners())[owner]
    advice = f"in aiortc {version('aiortc')} or aioice {version('aioice')}. Update {ADAPTER.name}."
    for name, parameters in PARTS[owner].items():
        assert hasattr(found, name), f"{owner}.{name} is gone {advice}"
        if parameters is not None:
            actual = required_parameters(getattr(found, name))
            assert actual == parameters, f"{owner}.{name} has other parameters {advice}"


def test_every_private_part_that_the_adapter_uses_is_listed():
    assert private_parts(ADAPTER) <= {name for parts in PARTS.values() for name in parts}


def test_no_other_module_uses_a_private_part():
    modules = [*ROOT.glob("server/sources/**/*.py"), *ROOT.glob("cli/**/*.py")]
    assert [path for path in modules if private_parts(path)] == [ADAPTER]
