import http.client
import json
import socket
from urllib.parse import urlsplit

import pytest

from affectune.core.errors import AffectuneError
from affectune.stream.stream import Stream
from affectune.ui.page.server import parse_target
from helpers.readings import rows, serve
from helpers.rigs import call_offline

JSON = {"Content-Type": "application/json"}
UNDO = json.dumps({"action": "undo"})


def ask(link, path="/", body=None, headers=JSON):
    """With the link's token, if it has one."""
    address = urlsplit(link)
    connection = http.client.HTTPConnection(address.netloc, timeout=30)
    connection.request("GET" if body is None else "POST", f"{path}?{address.query}", body, headers)
    return connection.getresponse()


def first_update(link):
    with ask(link, "/events") as events:
        return json.loads(next(line for line in events if line.startswith(b"data:")).removeprefix(b"data:"))


def token_of_a_start():
    with Stream() as stream, serve(stream, "web:0") as server:
        return server.links[0].partition("?token=")[2]


@pytest.fixture
def link():
    with Stream() as stream, serve(stream, "web:0") as server:
        yield server.links[0]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "elsewhere.example"}, 403),
        ({"Host": "localhost.elsewhere.example", "Origin": "http://localhost.elsewhere.example"}, 403),
        ({"Origin": "http://elsewhere.example"}, 403),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9001"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_host_and_origin_are_checked(link, headers, status):
    assert link.startswith("http://127.0.0.1:")
    for path in ("/", "/events"):
        assert ask(link, path, None, headers).status == status
    assert (ask(link, "/act", UNDO, {**JSON, **headers}).status == 403) == (status == 403)


@pytest.mark.parametrize(
    "body",
    [
        "",
        "[]",
        "[" * 1000,
        '{"action": ["undo"]}',
        '{"action": "start"}',
        '{"action": "correct", "valence": 0}',
        '{"action": "correct", "valence": 2, "arousal": 0}',
        '{"action": "correct", "valence": NaN, "arousal": 0}',
        '{"action": "correct", "valence": 0, "arousal": 0}',  # It names no moment.
        UNDO + " " * 2000,
    ],
    ids=lambda body: body[:50],
)
def test_a_bad_request_gets_one_line(link, body):
    reply = ask(link, "/act", body)
    assert (reply.status, len(reply.readlines())) == (400, 1)


def test_only_the_page_is_served_and_only_json_is_taken(link):
    assert ask(link, "/../server.py").status == 404
    assert ask(link, "/act", UNDO, {"Content-Type": "text/plain"}).status == 400


def check_the_token(target):
    with Stream() as stream, serve(stream, target) as server:
        address = urlsplit(server.links[0])
        bare = f"http://127.0.0.1:{address.port}/"
        for path, body, status in [("/", None, 200), ("/events", None, 200), ("/act", UNDO, 400)]:
            for wrong in ("", "?token=", f"?{address.query[:-1]}%C3%A9"):
                assert ask(bare + wrong, path, body).status == 403
            assert ask(f"{bare}?{address.query}", path, body).status == status


def test_every_address_needs_the_token():
    check_the_token("web:0")
    call_offline(check_the_token, "web:0.0.0.0:0")


def test_the_cookie_opens_the_page_but_gives_no_reading(link):
    bare, token = link.split("?token=")
    cookie, *attributes = ask(link).getheader("Set-Cookie").split("; ")
    assert token not in cookie
    assert {"HttpOnly", "SameSite=Lax"} <= set(attributes)
    headers = {**JSON, "Cookie": f'other={{"a": 1}}; {cookie}'}
    assert ask(bare, "/", None, headers).status == 200
    assert ask(bare, "/events", None, headers).status == 403
    assert ask(bare, "/act", UNDO, headers).status == 403
    assert ask(bare, "/", None, {"Cookie": cookie[:-1]}).status == 403
    assert not ask(bare, "/app.js").getheader("Set-Cookie")


def test_the_token_lasts_while_it_is_private(home):
    first, file = token_of_a_start(), home / "page-token"
    assert token_of_a_start() == first == file.read_text()
    assert file.stat().st_mode & 0o777 == 0o600
    file.chmod(0o644)
    assert token_of_a_start() != first
    assert file.stat().st_mode & 0o777 == 0o600
    file.write_text("")
    assert len(token_of_a_start()) >= 22


def test_a_home_that_cannot_keep_the_token_gives_one_for_the_run(home, caplog):
    (home / "page-token").mkdir()
    assert token_of_a_start() != token_of_a_start()
    assert "this run only" in caplog.text


def test_a_port_is_free_again_at_once():
    with Stream() as stream:
        with serve(stream, "web:0") as first:
            assert ask(first.links[0]).status == 200
        with serve(stream, f"web:{urlsplit(first.links[0]).port}") as second:
            assert second.links == first.links
            assert ask(first.links[0]).status == 200


def test_corrections_that_are_off_are_refused():
    with Stream(corrections=False) as stream, serve(stream, "web:0") as server:
        for body in (UNDO, '{"action": "correct", "valence": 0, "arousal": 0}'):
            assert ask(server.links[0], "/act", body).status == 403


def test_a_viewer_that_reads_nothing_holds_nobody_up():
    with Stream() as stream, serve(stream, "web:0") as server:
        stuck = ask(server.links[0], "/events")
        for first in range(1, 50_000, 250):
            server.write(rows(250, first))
        update = first_update(server.links[0])
        stuck.close()
    ends = [point[1] - update["origin"] for point in update["traces"]["120"]]
    assert ends == [half / 2 for half in range(49_760, 50_001)]


def test_a_busy_port_or_a_bad_target_is_one_clear_error():
    assert parse_target("web") == ("127.0.0.1", 8642)
    assert parse_target("web:[::1]:80") == ("::1", 80)
    for target in ("web:pi", "web:70000", "web:a..b:80"):
        with pytest.raises(AffectuneError, match="web:HOST:PORT"):
            parse_target(target)
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        Stream() as stream,
        pytest.raises(AffectuneError, match="another port"),
        serve(stream, f"web:{taken.getsockname()[1]}"),
    ):
        pass
