"""`affectune fetch face`, against a server on loopback."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from affectune.core.files import checksum
from affectune.sources.face import download

GOOD = bytes(range(256)) * 400


class Answers(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(404 if self.path == "/absent" else 200)
        if self.path != "/endless":
            self.send_header("Content-Length", str(len(GOOD)))
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(
                {"/wrong": GOOD[::-1], "/cut": GOOD[:5000], "/stalled": b""}.get(self.path, GOOD)
            )
            while self.path == "/endless":
                self.wfile.write(GOOD)
            if self.path == "/stalled":
                self.rfile.read(1)

    def log_message(self, *_):
        pass


@pytest.fixture
def serve(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Answers) as server:
        server.requests = 0
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for name, value in {"SHA256": checksum(GOOD), "BYTES": len(GOOD), "PATIENCE_SECONDS": 1}.items():
            monkeypatch.setattr(download, name, value)

        def point_at(path):
            monkeypatch.setattr(download, "ADDRESS", f"http://127.0.0.1:{server.server_port}/{path}")
            return server

        point_at("absent")
        yield point_at
        server.shutdown()


def test_it_is_downloaded_once_and_again_if_it_is_damaged(serve, quick_cli, home):
    server, file = serve("good"), home / "face_landmarker.task"
    assert f"Saved {file}" in quick_cli("fetch", "face").stderr
    assert "there already" in quick_cli("fetch", "face").stderr and server.requests == 1
    file.write_bytes(GOOD[::-1])
    quick_cli("fetch", "face")
    assert download.landmarker_bytes() == GOOD


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("wrong", "not the expected file"),
        ("endless", "not the expected file"),
        ("cut", "cut off"),
        ("absent", "404"),
        ("stalled", "timed out"),
    ],
)
def test_a_bad_download_leaves_nothing(serve, quick_cli, home, path, cause):
    serve(path)
    assert cause in quick_cli("fetch", "face", fails=True).stderr
    assert not list(home.iterdir())


def test_a_file_that_the_user_names_is_never_replaced(serve, quick_cli, tmp_path, monkeypatch):
    server = serve("good")
    (own := tmp_path / "thesis.pdf").write_text("mine")
    monkeypatch.setenv("AFFECTUNE_FACE_LANDMARKER", str(own))
    assert "correct AFFECTUNE_FACE_LANDMARKER" in quick_cli("fetch", "face", fails=True).stderr
    assert own.read_text() == "mine" and not server.requests


@pytest.mark.parametrize("source", ["camera:pipe", "face=talk.mp4"])
def test_without_it_one_line_says_what_to_run(quick_cli, tmp_path, source):
    (tmp_path / "talk.mp4").write_bytes(b"film")
    [line] = quick_cli("inspect", source, cwd=tmp_path, fails=True).stderr.splitlines()
    assert line.endswith("run: affectune fetch face")
