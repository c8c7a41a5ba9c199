"""ASGI middleware that validates each POST request before Gradio reads it.

Gradio limits the size of uploads only, and reads any other request body in full. If a request has
a URL as the path of an uploaded file, Gradio downloads that URL without a size limit.
"""

import json

from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from . import limits


class RequestGuard:
    """Rejects oversized request bodies, and files that are given by URL."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or scope["path"].endswith("/gradio_api/upload"):
            await self._app(scope, receive, send)
            return

        body = await _read_body(receive)
        rejection = _build_rejection(body)
        if rejection is None:
            await self._app(scope, _replay_body(body, receive), send)
        else:
            await rejection(scope, receive, send)


async def _read_body(receive: Receive) -> bytes:
    """Read the request body, stopping as soon as it exceeds the size limit."""
    body = bytearray()
    has_more_chunks = True
    while has_more_chunks and len(body) <= limits.MAX_REQUEST_BYTES:
        message = await receive()
        body += message.get("body", b"")
        has_more_chunks = message.get("more_body", False)
    return bytes(body)


def _build_rejection(body: bytes) -> PlainTextResponse | None:
    """Return the error response for an invalid `body`, or None for a valid one."""
    if len(body) > limits.MAX_REQUEST_BYTES:
        message = f"The request body must be at most {limits.MAX_REQUEST_BYTES:,} bytes."
        return PlainTextResponse(message, status_code=413)
    if _contains_file_url(body):
        message = "A file's path must not be a URL. Upload the file instead."
        return PlainTextResponse(message, status_code=400)
    return None


def _contains_file_url(body: bytes) -> bool:
    """Return whether any JSON object in `body` has a URL as its "path"."""
    paths: list[object] = []
    try:
        json.loads(body, object_hook=lambda json_object: paths.append(json_object.get("path")))
    except (ValueError, RecursionError):
        return False  # Gradio cannot parse it either.
    return any(isinstance(path, str) and "://" in path for path in paths)


def _replay_body(body: bytes, receive: Receive) -> Receive:
    """Return a `receive` function that yields the consumed `body` before any later message."""
    pending_messages: list[Message] = [{"type": "http.request", "body": body}]

    async def get_next_message() -> Message:
        if pending_messages:
            return pending_messages.pop()
        return await receive()

    return get_next_message
