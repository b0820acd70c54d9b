"""Chromium with a video file as its camera and microphone."""

import base64
import io
import json
import re
import wave
from contextlib import closing, contextmanager
from functools import cache

import av

RECORD_SCORES = """
window.scores = [];
addEventListener("mien-verdict", ({ detail }) => detail.type === "score" && scores.push(detail));
"""
SOUND_RATE = 48_000
PLAY_AS_CAMERA = """(pictures, sound, sampleRate) => {
  const decoded = (text) => Uint8Array.fromBase64(text).buffer;
  const openDevices = navigator.mediaDevices?.getUserMedia.bind(navigator.mediaDevices);
  let filming;

  // However late its timer, it gives every sample that is due, from where the picture is.
  function microphoneOf(film) {
    const samples = new Int16Array(decoded(sound));
    const track = new MediaStreamTrackGenerator({ kind: "audio" });
    const writer = track.writable.getWriter();
    const numberOfFrames = sampleRate / 100;
    const began = performance.now();
    let written = 0;
    let next = 0;
    setInterval(() => {
      const due = Math.floor((performance.now() - began) / 10) - written;
      const wanted = Math.round(film.currentTime * sampleRate) - due * numberOfFrames;
      if (Math.abs(wanted - next) > sampleRate / 20) next = wanted;
      for (let count = 0; count < due; count++) {
        const data = Int16Array.from({ length: numberOfFrames }, () => samples[next++] ?? 0);
        const timestamp = 1000 * (began + 10 * written++);
        const shape = { format: "s16", sampleRate, numberOfFrames, numberOfChannels: 1 };
        writer.write(new AudioData({ ...shape, timestamp, data }));
      }
    }, 10);
    return track;
  }

  async function startFilming() {
    const src = URL.createObjectURL(new Blob([decoded(pictures)]));
    window.film = Object.assign(document.createElement("video"), { src, loop: true, muted: true });
    await film.play();
    return new MediaStream([...film.captureStream().getVideoTracks(), microphoneOf(film)]);
  }

  if (openDevices) navigator.mediaDevices.getUserMedia = async (wanted) =>
    wanted.video ? (await (filming ??= startFilming())).clone() : openDevices(wanted);
}"""


def film(page, video):
    """Makes the video, in a loop, the camera and microphone of what the page opens from now on.

    On a busy machine it drops pictures and keeps its lips with its sound, as a real camera does.
    Chromium's own fake devices each fall behind instead, and the lips then look forged.
    """
    pictures = io.BytesIO()
    with av.open(video) as source, av.open(pictures, "w", "mp4") as silent:
        stream = silent.add_stream_from_template(source.streams.video[0])
        for packet in filter(lambda packet: packet.size, source.demux(video=0)):
            packet.stream = stream
            silent.mux(packet)
    media = [base64.b64encode(x).decode() for x in (pictures.getvalue(), sound_of(video))]
    page.add_init_script(f"({PLAY_AS_CAMERA})(...{json.dumps([*media, SOUND_RATE])})")


def sound_of(video):
    """Samples of 16 bits, in one channel."""
    resampler = av.AudioResampler("s16", "mono", SOUND_RATE)
    with av.open(video) as source:
        parts = [part for frame in source.decode(audio=0) for part in resampler.resample(frame)]
    return b"".join(part.to_ndarray().tobytes() for part in parts)


def write_devices(video, folder):
    """Chromium's fake devices read raw pictures and raw sound, and loop them."""
    camera, microphone = folder / "camera.y4m", folder / "microphone.wav"
    with av.open(video) as source, camera.open("wb") as file:
        stream = source.streams.video[0]
        rate = round(stream.average_rate)
        file.write(f"YUV4MPEG2 W{stream.width} H{stream.height} F{rate}:1 Ip C420\n".encode())
        for frame in source.decode(stream):
            file.write(b"FRAME\n" + frame.to_ndarray(format="yuv420p").tobytes())
    with wave.open(str(microphone), "wb") as file:
        file.setparams((1, 2, SOUND_RATE, 0, "NONE", ""))
        file.writeframes(sound_of(video))
    return camera, microphone


@cache
def without_an_address_bar(chromium, path):
    """Its pop-ups would take two thirds of each new page's CPU time.

    Only the last list of features counts, so this one repeats Playwright's own.
    """
    with closing(chromium.launch(executable_path=path)) as browser:
        command = browser.new_browser_cdp_session().send("SystemInfo.getInfo")["commandLine"]
    usual = re.findall(r"--disable-features=\S+", command)[-1]
    return f"{usual},WebUIOmniboxPopup,WebUIOmniboxAimPopup"


def launch(chromium, path, *flags, cameras=2):
    fake = f"--use-fake-device-for-media-stream=device-count={cameras}"
    usual = fake, "--use-fake-ui-for-media-stream", without_an_address_bar(chromium, path)
    return chromium.launch(executable_path=path, args=[*usual, *flags])


@contextmanager
def browser_filming(chromium, path, video, folder):
    camera, microphone = write_devices(video, folder)
    browser = launch(
        chromium,
        path,
        f"--use-file-for-fake-video-capture={camera}",
        f"--use-file-for-fake-audio-capture={microphone}",
        cameras=1,
    )
    try:
        yield browser
    finally:
        browser.close()
        camera.unlink()


@contextmanager
def new_page(browser, **options):
    """Fails the test on an uncaught exception, or on anything that the page's policy blocked."""
    page = browser.new_page(**options)
    page.add_init_script(RECORD_SCORES)
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    try:
        yield page
    finally:
        page.close()
    assert not faults
