"""Serving the page over HTTP, to whoever has its token."""

import errno
import json
import os
import re
import secrets
import socket
import socketserver
import sys
import threading
import time
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from affectune.core.errors import AffectuneError, log
from affectune.core.files import checksum, home_folder, write_atomic
from affectune.diary.days import STYLE as DIARY_STYLE
from affectune.head.verdict import Verdict
from affectune.sources.source import Source
from affectune.stream.calibration import Calibration
from affectune.stream.stream import Stream
from affectune.ui.guide.conduct import CANCELLED, Conductor
from affectune.ui.guide.machine import Guide
from affectune.ui.page.state import Page

DEFAULT_PORT = 8642
MAX_CONNECTIONS, MAX_BODY_BYTES = 64, 1024
# Rows that come faster share an update, so that a slow phone is not buried in them.
UPDATE_SECONDS = 0.1
# The server looks this often whether it should stop. On Linux, closing wakes it at once.
POLL_SECONDS = 2.0
# The outcome of a calibration is served for so long, unless it is closed.
VERDICT_SECONDS = 120.0
# Browsers allow no more.
COOKIE_SECONDS = 400 * 86400
# Any port, since an SSH tunnel may arrive from another.
LOOPBACK_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)
FILES = {file.name: file for file in (*(Path(__file__).parent / "static").iterdir(), DIARY_STYLE)}
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def open_page(target: str, delivery: Any) -> "Server":
    """Serve a stream's reading, as the output `web`."""
    return Server(target, Page(delivery.stream))


def calibrate_in_browser(
    stream: Stream, source: Source, calibration: Calibration, target: str, trusted: bool = False
) -> Verdict:
    """Guide a calibration on the page at `target`, and serve its outcome until that has been read."""
    guide = Guide(source.signals, calibration.features_only, trusted)
    page = Page(stream, guide, calibration.person.name)
    with Server(target, page):
        try:
            return Conductor(guide, stream, calibration, page.write).run(source.items())
        finally:
            source.close()
            # Whether or not a page is open just now: a phone may have locked.
            has_outcome = guide.prompts and guide.phase == "done" and guide.message[0] != CANCELLED
            if has_outcome and not guide.unattended:
                heading, outcome, *_ = guide.message
                log.info("%s: %s The sensors are off. Press Close on the page, or Ctrl-C.", heading, outcome)
                with suppress(KeyboardInterrupt), guide.changed:
                    guide.changed.wait_for(lambda: guide.phase == "closed", VERDICT_SECONDS)


def parse_target(target: str) -> tuple[str, int]:
    """The host and port of `web`, `web:PORT` or `web:HOST:PORT`."""
    found = re.fullmatch(r"web(?::(?://)?(?:(\[[\w:]+\]|[\w-]+(?:\.[\w-]+)*):)?(\d{1,5}))?", target, re.ASCII)
    if not found or int(found[2] or 0) > 65535:
        raise AffectuneError(f"cannot read {target!r}; write web, web:PORT or web:HOST:PORT")
    return (found[1] or "127.0.0.1").strip("[]"), int(found[2] or DEFAULT_PORT)


def own_addresses() -> list[str]:
    """This machine's IPv4 addresses, which a phone can reach where it could not find a name."""
    addresses = []
    if sys.platform == "linux":
        import fcntl

        get_address = 0x8915  # SIOCGIFADDR
        for _, name in socket.if_nameindex():
            with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as probe:
                reply = fcntl.ioctl(probe, get_address, name.encode().ljust(40, b"\0"))
                addresses.append(socket.inet_ntoa(reply[20:24]))
    return [address for address in addresses if not address.startswith("127.")] or [socket.gethostname()]


def lasting_token(new: str = "") -> str:
    """The page's token: the same at every start, until its file is deleted or others could have read it.

    It is then `new`, or else random.
    """
    path, token = home_folder() / "page-token", new or secrets.token_urlsafe(16)
    try:
        if path.is_file() and re.fullmatch(rb"[\w-]{22,128}", kept := path.read_bytes().strip()):
            facts = path.stat()
            if os.name != "posix" or (facts.st_uid == os.geteuid() and not facts.st_mode & 0o077):
                return kept.decode()
        path.unlink(missing_ok=True)  # It may be a link to some other file.
        write_atomic(path, token.encode(), private=True)
    except OSError as error:
        log.warning("Cannot keep %s (%s), so the page's link holds for this run only.", path, error.strerror)
    return token


class Server(socketserver.ThreadingTCPServer):
    """Serves a page at `target` until it is closed. `write` takes rows; `links` are its addresses.

    It is no `HTTPServer`, which asks the name server about this machine as it starts.
    """

    allow_reuse_address = daemon_threads = True
    request_queue_size = MAX_CONNECTIONS

    def __init__(self, target: str, page: Page) -> None:
        host, port = parse_target(target)
        self.page, self.write, self.token = page, page.write, lasting_token()
        self.on_loopback = host in ("127.0.0.1", "::1", "localhost")
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._places = threading.Semaphore(MAX_CONNECTIONS)
        try:
            super().__init__((host, port), Handler)
        except (OSError, TypeError) as error:
            in_use = getattr(error, "errno", 0) in (errno.EADDRINUSE, errno.EACCES)
            remedy = "choose another port with web:PORT" if in_use else "name an address of this machine"
            raise AffectuneError(f"cannot serve the page on {host}:{port} ({error}); {remedy}") from error
        hosts = own_addresses() if host in ("0.0.0.0", "::") else [f"[{host}]" if ":" in host else host]
        self.links = [f"http://{each}:{self.server_address[1]}/?token={self.token}" for each in hosts]
        threading.Thread(target=self.serve_forever, args=(POLL_SECONDS,), name="web", daemon=True).start()
        log.info("Open %s", " or ".join(self.links))

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.page.close()
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        self.shutdown()
        self.server_close()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._places.acquire(blocking=False)

    def process_request_thread(self, request: Any, client_address: Any) -> None:
        super().process_request_thread(request, client_address)  # It catches every error.
        self._places.release()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exc_info()[1], OSError):  # A viewer that has left is no news.
            log.exception("The page failed to answer.")


class Handler(BaseHTTPRequestHandler):
    """Answers one request: for a file of the page, for its stream of updates, or for an action."""

    server: Server
    timeout = 15

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        name = path.removeprefix("/") or "index.html"
        fields = dict(parse_qsl(query))
        try:
            if refusal := self._refusal(name, fields.get("token", "")):
                raise PermissionError(refusal)
            self._answer(name, fields.get("person", ""))
        except (AffectuneError, OSError) as error:
            self._reply(403 if isinstance(error, PermissionError) else 400, str(error))

    do_POST = do_GET

    def _answer(self, name: str, person: str) -> None:
        if self.command == "POST" and name == "act":
            self._reply(200, json.dumps(self.server.page.act(self._body())), "application/json")
        elif self.command == "GET" and name == "days":
            self._reply(200, self.server.page.days(person))
        elif self.command == "GET" and name == "events":
            self._reply(200, "retry: 1000\n", "text/event-stream")
            with closing(self.server.page.updates(person)) as updates:
                for update in updates:
                    self.wfile.write(f"data: {json.dumps(update, separators=(',', ':'))}\n\n".encode())
                    time.sleep(UPDATE_SECONDS)
        elif self.command == "GET" and name in FILES:
            self._reply(200, FILES[name].read_text("utf-8"), TYPES[FILES[name].suffix])
        else:
            self._reply(404, "There is no such page.")

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing, since requests carry the token."""

    def _refusal(self, name: str, token: str) -> str:
        """Why this request is not answered; empty if it is."""
        host = self.headers.get("Host", "")
        if self.headers.get("Origin") not in (None, f"http://{host}", f"https://{host}"):
            return "Another site may not use this page."
        if self.server.on_loopback and not LOOPBACK_HOST.fullmatch(host):
            return "This page answers only to localhost."
        # Not `http.cookies`, which gives up at any odd cookie that another program on this host has set.
        has_cookie = any(_same(each, self._cookie()) for each in self.headers.get("Cookie", "").split(";"))
        # Scripts and styles hold no data.
        if _same(token, self.server.token) or (has_cookie if name == "index.html" else name in FILES):
            return ""
        return "Open the whole link that affectune printed, with its token. Then a bookmark works."

    def _cookie(self) -> str:
        """The cookie that opens the empty page.

        A browser sends it to every port of a host, and so to other users' servers: it is only a digest of
        the token. It is named for the port that the browser sees, so that two tunnels each keep their own.
        """
        port = re.search(r":(\d{1,5})\Z", self.headers.get("Host", ""), re.ASCII)
        return f"affectune-{port[1] if port else 80}={checksum(self.server.token.encode())}"

    def _body(self) -> dict[str, Any]:
        with suppress(ValueError, RecursionError):
            size = int(self.headers.get("Content-Length", ""))
            # Another site's form cannot send this type.
            acceptable = self.headers.get_content_type() == "application/json" and 0 <= size <= MAX_BODY_BYTES
            if acceptable and isinstance(body := json.loads(self.rfile.read(size)), dict):
                return body
        raise AffectuneError(f"send one JSON object of at most {MAX_BODY_BYTES} bytes, as application/json")

    def _reply(self, status: int, text: str, kind: str = "text/plain") -> None:
        self.send_response(status)
        for name, value in {"Content-Type": f"{kind}; charset=utf-8", **HEADERS}.items():
            self.send_header(name, value)
        if kind == "text/html":
            attributes = f"Max-Age={COOKIE_SECONDS}; Path=/; HttpOnly; SameSite=Lax"
            self.send_header("Set-Cookie", f"{self._cookie()}; {attributes}")
        self.end_headers()
        self.wfile.write(text.encode(errors="replace"))


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.strip().encode(errors="replace"), secret.encode())
