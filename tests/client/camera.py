"""Chromium with a video file as its camera and microphone."""

import base64
import re
import wave
from contextlib import closing, contextmanager
from functools import cache

import av

RECORD_SCORES = """
window.scores = [];
addEventListener("mien-verdict", ({ detail }) => detail.type === "score" && scores.push(detail));
"""
PLAY_AS_CAMERA = """(content) => {
  const openDevices = navigator.mediaDevices?.getUserMedia.bind(navigator.mediaDevices);
  let filming;
  async function startFilming() {
    const bytes = Uint8Array.from(atob(content), (letter) => letter.charCodeAt(0));
    const src = URL.createObjectURL(new Blob([bytes]));
    window.film = Object.assign(document.createElement("video"), { src, loop: true, muted: true });
    await film.play();
    return film.captureStream();
  }
  if (openDevices) navigator.mediaDevices.getUserMedia = async (wanted) =>
    wanted.video ? (await (filming ??= startFilming())).clone() : openDevices(wanted);
}"""


def film(page, video):
    """Makes the video, in a loop, the camera and microphone of what the page opens from now on.

    On a busy machine it drops pictures and keeps its lips with its sound, as a real camera does.
    Chromium's fake camera falls behind its fake microphone instead, which looks like a forgery.
    """
    page.add_init_script(f"({PLAY_AS_CAMERA})('{base64.b64encode(video.read_bytes()).decode()}')")


def write_devices(video, folder):
    """Chromium's fake devices read raw pictures and raw sound, and loop them."""
    camera, microphone = folder / "camera.y4m", folder / "microphone.wav"
    with av.open(video) as source, camera.open("wb") as file:
        stream = source.streams.video[0]
        rate = round(stream.average_rate)
        file.write(f"YUV4MPEG2 W{stream.width} H{stream.height} F{rate}:1 Ip C420\n".encode())
        for frame in source.decode(stream):
            file.write(b"FRAME\n" + frame.to_ndarray(format="yuv420p").tobytes())
    with av.open(video) as source, wave.open(str(microphone), "wb") as file:
        file.setparams((1, 2, 48_000, 0, "NONE", ""))
        resampler = av.AudioResampler("s16", "mono", 48_000)
        for frame in source.decode(audio=0):
            for part in resampler.resample(frame):
                file.writeframes(part.to_ndarray().tobytes())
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
