import base64
import shutil
import socket
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from reelgraph.readers import live
from reelgraph.readers.live import LiveSource
from reelgraph.runtime.errors import UsageError
from tests.media import numbers_of, write_video


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """A clock that only sleeping moves."""
    clock = SimpleNamespace(now=100.0, monotonic=lambda: clock.now)
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(live, "time", clock)
    monkeypatch.setenv("no_proxy", "*")
    return clock


@pytest.fixture(scope="module")
def stream(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("live") / "a.ts", 30).read_bytes()


@contextmanager
def serving(pages, tls=None):
    """Serve each page's bytes with no length, as a live server does. Others need a password."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            is_known = self.headers["Authorization"] == "Basic " + base64.b64encode(b"me:secret").decode()
            page = pages.get(self.path) or (is_known and pages.get("private"))
            self.send_response(200 if page else 401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
            with suppress(OSError):
                self.wfile.write(b"%x\r\n%b\r\n0\r\n\r\n" % (len(page or b""), page or b""))

        def log_message(self, *_): ...

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def read(source, **options):
    seconds, frames = zip(*LiveSource.of(str(source)).frames(**options), strict=True)
    return list(seconds), numbers_of(frame.pixels() for frame in frames)


def test_a_file_plays_in_real_time_and_upright(tmp_path, clock):
    path = write_video(tmp_path / "a.mp4", ticks=[0, 1, 2, 30, 31], rotation=90)
    played = [(clock.now - 100, seconds, frame.shape) for seconds, frame in LiveSource.of(str(path)).frames()]
    assert played == [(pytest.approx(t / 30), pytest.approx(t / 30), (64, 48, 3)) for t in (0, 1, 2, 30, 31)]


def test_a_live_stream_is_not_held_back_and_may_need_a_password(stream, clock):
    with serving({"private": stream}) as host:
        seconds, numbers = read(f"HTTP://me:secret@{host}/camera")
    assert numbers == list(range(30)) and clock.now == 100
    assert seconds == pytest.approx([i / 30 for i in range(30)])


def test_time_goes_on_when_the_sender_restarts(stream):
    with serving({"/a": stream * 2}) as host:
        seconds, numbers = read(f"http://{host}/a")
    assert numbers[-25:] == list(range(5, 30)) and len(numbers) >= 58
    assert seconds == sorted(set(seconds)) and seconds[-1] == pytest.approx(2, abs=0.15)


def test_a_stream_can_be_joined_between_keyframes(stream):
    with serving({"/a": stream[188 * 10 :]}) as host:
        assert read(f"http://{host}/a")[1][-6:] == list(range(24, 30))


def test_a_playlist_plays_in_real_time_and_cannot_open_a_file(stream, tmp_path, clock):
    (tmp_path / "own.ts").write_bytes(stream)
    playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"
    pages = {"/a.m3u8": playlist.format("a.ts"), "/b.m3u8": playlist.format(f"file://{tmp_path}/own.ts")}
    with serving({"/a.ts": stream} | {path: text.encode() for path, text in pages.items()}) as host:
        assert read(f"http://{host}/a.m3u8")[1] == list(range(30))
        assert clock.now == pytest.approx(100 + 29 / 30)
        with pytest.raises(UsageError, match="cannot be read"):
            read(f"http://{host}/b.m3u8")


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs the openssl program")
def test_https_needs_a_certificate_that_the_system_trusts(stream, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=127.0.0.1"
    more = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *more], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with serving({"/a": stream}, tls) as host:
        with pytest.raises(UsageError, match="cannot be read"):
            read(f"https://{host}/a")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert read(f"https://{host}/a")[1][:20] == list(range(20))


def test_a_refusal_names_the_host_and_no_credentials():
    with serving({}) as host, pytest.raises(UsageError, match="401") as caught:
        read(f"http://me:hunter2@{host}/key-hunter2?token=hunter2")
    assert host in str(caught.value) and "hunter2" not in str(caught.value)
    assert caught.value.__suppress_context__


def test_a_silent_server_is_given_up(clock):
    clock.monotonic = time.monotonic
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        pytest.raises(UsageError, match="sent nothing for"),
    ):
        read(f"rtsp://127.0.0.1:{server.getsockname()[1]}/a", timeout=0.2)


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("rtsp://me:secret@camera.test:554/stream", "rtsp://camera.test:554"),
        ("rtsp://me:se@cret@camera.test", "rtsp://camera.test"),
        ("rtsp://me:secret/#@camera.test/stream", "rtsp://..."),
        ("rtmp://server.test/live/secret", "rtmp://server.test"),
        ("https://[::1]:8443?key=secret", "https://[::1]:8443"),
    ],
)
def test_an_address_prints_without_credentials(address, shown):
    assert str(LiveSource.of(address)) == repr(LiveSource.of(address)) == shown


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("ftp://me:secret@server.test/a.mp4", "ftp:// is not a kind of stream; give one of rtsp"),
        ("file://a.mp4", "not a kind of stream"),
        ("concat:a.mp4|b.mp4", "is not a video file"),
        ("me:secret@camera.test/stream", "'camera.test/stream' is not a video file"),
        ("missing.mp4", "is not a video file"),
        ("", "is not a video file"),
        ("9999", "there is no camera /dev/video9999"),
    ],
)
def test_any_other_source_is_refused_unopened(source, problem):
    with pytest.raises(UsageError, match=problem) as caught:
        LiveSource.of(source)
    assert "secret" not in str(caught.value)


def test_a_camera_is_read_through_v4l2(tmp_path, monkeypatch):
    path, real_open, asked = (
        write_video(tmp_path / "a.nut", 3, codec="rawvideo", pix_fmt="yuyv422"),
        live.av.open,
        [],
    )
    monkeypatch.setattr(
        live.av, "open", lambda name, format, **_: asked.append((name, format)) or real_open(path)
    )
    frames = LiveSource("camera", "/dev/video7").frames()
    assert numbers_of(frame.pixels() for _, frame in frames) == [0, 1, 2]
    assert asked == [("/dev/video7", "v4l2")] and live.av.ContainerFormat("v4l2").is_input
