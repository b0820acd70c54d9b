// Every failure the browser can detect by itself, each with its cause and its remedy.

import { canSay } from "./language.js";

const MESSAGES = {
  insecure_origin:
    "Browsers block the camera on plain HTTP. Open this page on localhost or over HTTPS.",
  permission_denied:
    "Access to the camera or microphone was refused. Allow both in the browser's settings " +
    "for this site, then try again.",
  no_camera: "No camera or microphone was found. Connect both, then try again.",
  camera_busy:
    "The camera or microphone is busy. Close any other app that is using it, then try again.",
  camera_lost: "The camera or microphone stopped. Check that it is connected, then try again.",
  capture_unsupported:
    "This browser cannot send a video file into a call. Use the camera, or Chrome or Edge.",
  unplayable_file: "This browser cannot play that file. Try an MP4 (H.264) or WebM video.",
  recording_unsupported: "This browser cannot record video. Add a video file instead.",
  microphone_unavailable:
    "The microphone could not be opened. Connect one, and allow it in the browser's settings " +
    "for this site. It needs localhost or HTTPS.",
  tab_capture_unsupported:
    "Only Chrome and Edge on a computer can share a tab with its sound. Open the meeting and " +
    "this page in one of them. Or make a session, and send its link in the meeting's chat.",
  tab_not_shared:
    "No tab was shared. Try again, choose the meeting's tab and press Share. If the browser did " +
    "not ask, its settings or your company's policy forbid sharing.",
  tab_capture_failed: "The browser could not capture that tab. Reload the meeting, then try again.",
  sound_not_shared:
    "The sound was not shared, and mien needs the voice. Try again: choose the meeting's tab, " +
    "not a window, and turn on “Also share tab audio”.",
  sharing_stopped: "The meeting's tab is no longer shared. Nothing was sent.",
  no_tab_picture: "No picture has come from the tab yet. Look at the meeting, then come back.",
  tile_too_small:
    "That tile is too small to check. Pin the person in the meeting, or make its window larger. " +
    "Then click their face.",
  no_media: "There is no video to send yet. Start the camera or choose a video.",
  dead_link: "This link is incomplete or no longer valid. Ask the sender for a new one.",
  server_unreachable:
    "The mien server cannot be reached. Check your connection and that the server is running.",
  events_blocked:
    "The server answers, but its live updates do not arrive. A proxy on the way must allow " +
    "WebSocket connections.",
  ice_failed:
    "The server answers, but video and sound do not get through. A firewall or a VPN may be " +
    "blocking them: try another network, such as mobile data. If that fails too, tell whoever " +
    "sent you here, as their server's log says why.",
  media_lost: "The connection was lost. Reconnecting…",
  server_full: "All lines are busy. Stay on this page: the call starts as soon as one is free.",
  already_publishing:
    "This call is open in another tab or on another device. It continues here once that closes.",
  publish_failed: "This browser could not set up the call. Check that WebRTC is turned on.",
  calls_unsupported:
    "Video calls are turned off in this browser, or it is too old for them. Open the link in " +
    "an up-to-date Safari, Chrome or Firefox.",
};

/** Other words for a code, where more is known of its cause. */
export const SPECIAL_MESSAGES = {
  tunnel:
    "The server answers, but video and sound did not get through in time. Try again. If you " +
    "use an SSH tunnel or an HTTP-only proxy, connect directly: they carry no UDP.",
  relay_refused:
    "Video and sound do not get through on this network, and the server's relay turned them " +
    "down. Try another network, and tell whoever sent you here: their relay is set up wrongly.",
  insecure_capture:
    "Browsers share no tab with a page on plain HTTP. Open this page on localhost or over HTTPS.",
  outage: MESSAGES.media_lost,
  token:
    "The session or its token is wrong, or no longer valid: it may have expired or been " +
    "replaced. Ask for a new one.",
  publish_token:
    "The publish-token is wrong, or no longer valid. It must be this session's caller token.",
};

/** An error with a stable `code` and a `message` that is fit to show. */
export class MienError extends Error {
  /** The seconds that the server asked us to wait, or null. */
  retryAfter = null;

  constructor(code, message = MESSAGES[code], status = 0) {
    super(message);
    this.code = code;
    this.status = status;
  }
}

// The server's words for these tell a program or an operator what to do.
const FOR_PAGES = {
  profile_not_found: "This profile was erased, or never existed.",
  session_not_found: "This session was erased, or never existed.",
  no_files: "Add at least one video.",
};
// The server's own words name files and numbers, so no catalogue has them.
const ONE_PERSON = "Use a video of you alone, speaking, as the camera recorded it.";
const IN_ANY_LANGUAGE = {
  unreadable_file: "The file is damaged, or is not a video.",
  no_video_track: "The file is damaged, or is not a video.",
  no_audio_track: "The video has no sound.",
  too_little_speech: "There is too little speech. Speak for longer, with your face in view.",
  too_large: "The file is too large or too long.",
  too_long: "The file is too large or too long.",
  duplicate_file: "The same video was added twice.",
  bad_portrait: "No clear face was found in the photo. Take it from nearer, without glare.",
  unsupported_media_type: "Use a JPEG or PNG picture.",
  rate_limited: "Wait a minute, then try again.",
  different_people: ONE_PERSON,
  suspect_footage: ONE_PERSON,
  generated_footage: ONE_PERSON,
  not_their_voice: ONE_PERSON,
  no_face: "No face is in view. Face the camera.",
  multiple_faces: ONE_PERSON,
  face_too_small: "The face is too small. Move closer to the camera.",
  too_dark: "The face is too dark. Turn towards a light, with no window behind you.",
  too_bright: "There is too much light on the face. Move out of direct sun, or dim the lamp.",
};
const ANY_OTHER = "That did not work. Try again, or tell whoever sent you the link.";
const OPERATORS_TERMS = /`(mien |pip |Authorization)|\bMIEN_[A-Z]{2}| \/v1\//;
const API_FIELD = /The (?:field|parameter) `(\w+)`/g;

/** A server's error in words for someone who has neither a terminal nor the API's reference. */
export function plainMessage({ code, message }) {
  if (Object.hasOwn(FOR_PAGES, code)) return FOR_PAGES[code];
  if (!canSay(message)) return IN_ANY_LANGUAGE[code] ?? ANY_OTHER;
  if (code === "invalid_request") {
    return message.replaceAll(API_FIELD, (_, name) => `The ${name.replaceAll("_", " ")}`);
  }
  if (!OPERATORS_TERMS.test(message)) return message;
  const sentences = message.replaceAll(/\. (?=[A-Z`])/g, ".\n").split("\n");
  const cause = sentences.filter((sentence) => !OPERATORS_TERMS.test(sentence)).join(" ");
  return `${cause || "The server is not set up for this."} Tell whoever runs the server.`;
}

/** The error in an HTTP response. A proxy's error page is not JSON, hence the fallbacks. */
export function responseError(status, text) {
  try {
    const { error } = JSON.parse(text);
    return new MienError(error.code, plainMessage(error), status);
  } catch {
    if ([502, 503, 504].includes(status)) return new MienError("server_unreachable");
    const message =
      status === 413
        ? "The upload is larger than the server accepts. Use shorter videos."
        : `The server answered with an unexpected error (HTTP ${status}).`;
    return new MienError("http_error", message, status);
  }
}

/** Whether the server turned a session's id or token down, so that retrying cannot help. */
export const isRefusal = (error) => [401, 403, 404, 410].includes(error.status) && !isOutage(error);

/** Whether the server cannot answer just now. Some proxies say that with a 404 of their own. */
export const isOutage = ({ code, status }) =>
  ["server_unreachable", "http_error"].includes(code) || status === 429 || status >= 500;
