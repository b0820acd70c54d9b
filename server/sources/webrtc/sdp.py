"""The edits that mien makes to offers and answers."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import chain

from aiortc.codecs import CODECS
from aiortc.sdp import MediaDescription, SessionDescription, grouplines

from common.errors import MienError

START_KILOBITS = 1500
MAX_TRACKS = 6
HIGHER_PROFILES = ("4d001f", "64001f", "640c1f")  # of H.264: Main, High and Constrained High
_SENDING = ("sendonly", "sendrecv", None)


def _list_higher_profiles() -> None:
    """aiortc lists only what it can encode. mien decodes these too, and passes them on."""
    known = CODECS["video"]
    baseline = next(codec for codec in known if codec.name == "H264")
    first = 1 + max(codec.payloadType or 0 for codec in known)
    for number, profile in enumerate(HIGHER_PROFILES, first):
        parameters = {**baseline.parameters, "profile-level-id": profile}
        known.append(replace(baseline, payloadType=number, parameters=parameters))


_list_higher_profiles()


def bad_offer(cause: str) -> MienError:
    return MienError(
        "bad_offer",
        f"The offer {cause}. Post the SDP of a WebRTC offer with one track of each kind that the "
        "route takes: Opus for audio, and VP8 or H.264 for video.",
    )


def accept_offer(offer: str) -> str:
    """A caller's. Only its first track of each kind stays active, so no other is ever sent."""
    offer, media = _parse(offer)
    session, sections = grouplines(offer)
    wanted = ["audio", "video"]
    for part, lines in zip(media, sections, strict=True):
        is_sent = part.direction in _SENDING and (part.port or part.bundle_only)
        if is_sent and part.kind in wanted:
            if any(group.semantic == "SIM" for group in part.ssrc_group):
                raise bad_offer("sends several sizes of one picture (a=ssrc-group:SIM)")
            wanted.remove(part.kind)
            lines.append("a=sendonly")  # of several directions, the last counts
        elif part.kind != "application":
            lines.append("a=inactive")
    if wanted:
        raise bad_offer(f"sends no {wanted[0]}")
    return _text(chain(session, *sections))


def accept_side_offer(offer: str, kinds: Collection[str], direction: str) -> tuple[str, list[str]]:
    """Also gives the kinds in it. It may hold no other track, as nobody would read that."""
    offer, media = _parse(offer)
    offered = [part.kind for part in media]
    if len(set(offered)) < len(offered) or not set(offered) <= set(kinds):
        raise bad_offer(f"may hold only one track of {' and one of '.join(kinds)}")
    if any(part.direction not in (direction, "sendrecv", None) for part in media):
        raise bad_offer(f"is not {direction}")
    return offer, offered


def _parse(offer: str) -> tuple[str, list[MediaDescription]]:
    """The offer without its candidates, so that it cannot make the server probe an address.

    The caller's own connectivity checks reveal where it is.
    """
    lines = offer.splitlines()  # as the parser does, which knows ten ends of a line
    offer = _text(x for x in lines if not x.startswith(("a=candidate", "a=end-of-candidates")))
    try:
        media = SessionDescription.parse(offer).media
    except Exception as error:  # the parser fails in whichever way the text leads it to
        raise bad_offer("is not valid SDP") from error
    if not media:
        raise bad_offer("is not SDP with media in it")
    if len(media) > MAX_TRACKS:
        raise bad_offer(f"has over {MAX_TRACKS} tracks")
    if not (media[0].dtls and media[0].dtls.fingerprints):
        raise bad_offer("has no DTLS fingerprint and setup role")
    return offer, media


def _text(lines: Iterable[str]) -> str:
    return "".join(f"{line}\r\n" for line in lines)


def with_higher_profiles_last(answer: str) -> str:
    """A sender takes the first codec, and only the others are sure to play for every agent."""
    higher = set(re.findall(rf"(?m)^a=fmtp:(\d+) .*=(?:{'|'.join(HIGHER_PROFILES)})", answer))

    def reordered(line: re.Match[str]) -> str:
        return " ".join([line[1], *sorted(line[2].split(), key=higher.__contains__)])

    return re.sub(r"(?m)^(m=video \S+ \S+) ([\d ]+)", reordered, answer)


def with_start_bitrate(answer: str) -> str:
    """Left alone, Chromium starts at 250 kbit/s and shrinks the picture to fit."""
    parameter = f"x-google-start-bitrate={START_KILOBITS}"
    for payload in set(re.findall(r"(?m)^a=rtpmap:(\d+) (?:VP8|H264)/", answer)):
        answer, extended = re.subn(rf"(?m)^(a=fmtp:{payload} [^\r\n]*)", rf"\1;{parameter}", answer)
        if not extended:
            line = rf"\1a=fmtp:{payload} {parameter}\r\n"
            answer = re.sub(rf"(?m)^(a=rtpmap:{payload} .*\n)", line, answer)
    return answer
