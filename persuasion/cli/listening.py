"""A command that serves opens its socket here."""

import os
import socket

from persuasion.base.errors import UserError


def listen(host: str, port: int) -> socket.socket:
    """Open a listening socket. Call it before anything slow, so that a taken port fails at once."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        number = getattr(error, "errno", None) or 0
        reason = os.strerror(number) if number > 0 else error
        raise UserError(
            f"Cannot listen on {host}:{port} ({reason}). Give another --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # else each reply waits 40 ms
    return listener
