// Has <mien-overlay> check one remote participant of a LiveKit room.

const SOURCES = ["camera", "microphone"]; // and never a shared screen or its sound

/** `session` has the id, viewer_token and caller_token. Returns a function that stops the check. */
export function checkParticipant(room, identity, overlay, session) {
  const stream = new MediaStream();
  const isTheirs = (publication, participant) =>
    participant.identity === identity && SOURCES.includes(publication.source);

  function add(track, publication, participant) {
    if (isTheirs(publication, participant)) stream.addTrack(track.mediaStreamTrack);
  }

  function remove(track) {
    stream.removeTrack(track.mediaStreamTrack);
  }

  room.on("trackSubscribed", add);
  room.on("trackUnsubscribed", remove);
  const present = room.remoteParticipants.get(identity);
  for (const publication of present?.trackPublications.values() ?? []) {
    if (publication.track) add(publication.track, publication, present);
  }

  overlay.querySelector("video").srcObject = stream; // the element follows its tracks
  overlay.setAttribute("session", session.id);
  overlay.setAttribute("token", session.viewer_token);
  overlay.setAttribute("publish-token", session.caller_token);

  return () => {
    room.off("trackSubscribed", add);
    room.off("trackUnsubscribed", remove);
    overlay.removeAttribute("publish-token");
  };
}
