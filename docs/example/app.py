"""An integrator's backend: it serves the call page and holds the API key.

MIEN_URL=http://127.0.0.1:8000 MIEN_API_KEY=… python app.py PROFILE_ID PORT
"""

import html
import json
import os
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

MIEN_URL = os.environ.get("MIEN_URL", "").strip().rstrip("/")
KEY = os.environ.get("MIEN_API_KEY", "").strip()
if not (MIEN_URL.startswith("http") and KEY and len(sys.argv) == 3 and sys.argv[2].isdigit()):
    sys.exit(__doc__)
PROFILE_ID = sys.argv[1]
PORT = int(sys.argv[2])
PAGE = Path(__file__).with_name("index.html").read_text("utf-8")
FOR_THE_PAGE = ("id", "consent_statement", "viewer_token", "caller_token", "agent_url")


def create_session() -> tuple[int, dict[str, Any]]:
    """The status and the body of the page's answer. A real backend signs the agent in first."""
    # The agent talks with the caller, and so knows that they are live. mien asks for no digits.
    body = {"profile_id": PROFILE_ID, "reference": "example", "liveness": "attested"}
    headers = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
    request = Request(f"{MIEN_URL}/v1/sessions", json.dumps(body).encode(), headers)
    try:
        with urlopen(request, timeout=10) as answer:
            session = json.load(answer)
        return 201, {name: session[name] for name in FOR_THE_PAGE}
    except HTTPError as refusal:
        message = f"mien made no session. {reason_of(refusal)}"
    except (OSError, ValueError, LookupError):
        message = f"No mien server answers at {MIEN_URL}. Check MIEN_URL, and that mien is running."
    return 502, {"error": {"message": message}}


def reason_of(refusal: HTTPError) -> str:
    try:
        return str(json.load(refusal)["error"]["message"])
    except (ValueError, LookupError):  # a proxy's own page
        return f"{MIEN_URL} answered with HTTP {refusal.code}."


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.reply(200, "text/html", PAGE.replace("{{server}}", html.escape(MIEN_URL)))

    def do_POST(self) -> None:
        status, body = create_session()
        self.reply(status, "application/json", json.dumps(body))

    def reply(self, status: int, content_type: str, body: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()
        self.wfile.write(body.encode())


with ThreadingHTTPServer(("127.0.0.1", PORT), Handler) as server:
    print(f"Open http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
