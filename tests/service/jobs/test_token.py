"""The stored token reaches this user's own service, and no listener on a port."""

import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest

from tenfold.errors import InputError, TenfoldError
from tenfold.jobs.client.client import Client
from tenfold.jobs.client.connection import Connection, UnreachableError
from tests.service.jobs import rig


@contextmanager
def serving(env, port):
    """With a token of its own making."""
    command = [rig.TENFOLD, "serve", "--port", str(port), "--ray", "off"]
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE) as process:
        try:
            assert any(b"Serving at" in line for line in process.stderr)
            yield process
        finally:
            driver = rig.family(process.pid)[1:]
            rig.kill([process, *driver])


@contextmanager
def relay(port, target):
    """Listens on one port and passes requests to another. Gives the tokens that it has seen."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.headers["Authorization"])
            url = f"http://127.0.0.1:{target}{self.path}"
            response = httpx.get(url, headers=dict(self.headers), trust_env=False)
            self.send_response_only(response.status_code)
            for name, value in response.headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(response.content)

    with HTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield seen
        finally:
            server.shutdown()


@pytest.mark.parametrize("name", ["short", "long" * 30], ids=["short path", "long path"])
def test_a_listener_on_the_services_port_never_gets_the_token(tmp_path_factory, monkeypatch, name):
    folder = tmp_path_factory.mktemp("t") / name
    env, first, second = rig.environment(folder), rig.free_port(), rig.free_port()
    monkeypatch.setenv("TENFOLD_HOME", env["TENFOLD_HOME"])
    for variable in ("TENFOLD_TOKEN", "TENFOLD_SERVER"):
        monkeypatch.delenv(variable, raising=False)
    with serving(env, first):
        token = (folder / "home" / "service" / "token").read_text()
        clients = [Client(), Client(f"localhost:{first}"), Client(token=token)]
        assert [client.jobs() for client in clients] == [[], [], []]

    with relay(first, second) as seen:
        for client in [*clients, Client(), Client(f"127.0.0.1:{first}")]:
            with pytest.raises(UnreachableError, match="tenfold serve"):
                client.jobs()
        with serving(env, second):
            assert [client.jobs() for client in clients] == [[], [], []]
            with pytest.raises(TenfoldError, match="TENFOLD_TOKEN"):
                Client(f"127.0.0.1:{first}").jobs()
            assert seen == [None]

            # A tunnel is such a relay, to which the user sends a token by choice.
            assert Client(f"127.0.0.1:{first}", token).jobs() == []
            assert seen == [None, f"Bearer {token}"]


def test_a_socks_proxy_is_used_and_an_unknown_kind_is_named(monkeypatch):
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "ALL_PROXY"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.lower(), raising=False)
    with socket.create_server(("127.0.0.1", 0)) as proxy, ThreadPoolExecutor(1) as pool:
        proxy.settimeout(30)
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{proxy.getsockname()[1]}")
        asked = pool.submit(Connection("http://service.invalid", "token").send, "GET", "service")
        with proxy.accept()[0] as client:
            assert client.recv(3)[0] == 5  # The version of SOCKS.
            client.sendall(b"\x05\xff")
        with pytest.raises(TenfoldError, match="No answer"):
            asked.result()
    monkeypatch.setenv("ALL_PROXY", "socks4://127.0.0.1:9")
    with pytest.raises(InputError, match="socks5://"):
        Connection("http://service.invalid", "token")
