"""Takes a TCP port, or says why it cannot."""

import socket

from common.errors import MienError


def listen_on(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise MienError(
            "cannot_listen",
            f"Cannot listen on {host} port {port}: {error.strerror}. "
            "Choose another with --host or --port.",
        ) from error
