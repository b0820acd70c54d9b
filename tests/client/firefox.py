"""Firefox as it is installed, over WebDriver BiDi. Playwright drives only a build of its own."""

import json
import os
import re
import subprocess
from contextlib import contextmanager
from itertools import count

from websockets.sync.client import connect

from tests.support import PATIENCE_SECONDS, wait_for


class FirefoxPage:
    """The two methods of Playwright's page that a call needs."""

    def __init__(self, socket):
        self._socket, self._ids = socket, count()
        self._send("session.new", capabilities={})
        self._context = self._send("browsingContext.create", type="tab")["context"]

    def goto(self, url):
        self._send("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def evaluate(self, function, argument=None):
        call = f"await ({function})({json.dumps(argument)})"
        done = self._send(
            "script.evaluate",
            expression=f"(async () => JSON.stringify({call}))()",
            target={"context": self._context},
            awaitPromise=True,
            userActivation=True,
        )
        assert done["type"] == "success", done["exceptionDetails"]["text"]
        return json.loads(done["result"].get("value", "null"))

    def _send(self, method, **params):
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        answer = json.loads(self._socket.recv(PATIENCE_SECONDS))
        assert answer["type"] == "success", answer
        return answer["result"]


@contextmanager
def firefox_page(path, folder):
    log = folder / "firefox.log"
    command = [path, "--headless", "--profile", folder, "--remote-debugging-port", "0"]
    with log.open("w") as file:
        process = subprocess.Popen(
            command, env={**os.environ, "HOME": str(folder)}, stdout=file, stderr=file
        )

    def address():
        assert process.poll() is None, log.read_text()
        return re.search(r"BiDi listening on (ws://\S+)\n", log.read_text())

    try:
        with connect(f"{wait_for(address)[1]}/session", proxy=None) as socket:
            yield FirefoxPage(socket)
    finally:
        process.terminate()
        process.wait(30)
