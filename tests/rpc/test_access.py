"""Who may connect, and what a server says of itself."""

import json
import logging
import socket
import threading
import urllib.request
from contextlib import ExitStack, contextmanager
from socketserver import StreamRequestHandler, TCPServer

import grpc
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from kinemap import Client, KinemapError, app
from kinemap.core.errors import InvalidInput, NotFound, Unauthenticated, Unavailable
from kinemap.core.logging import log_as_json
from kinemap.core.settings import Settings
from kinemap.rpc.listening import Address, check_exposure
from kinemap.store.store import Store
from tests.stack.compose import free_ports

TOKEN = "open-sesame-0123"


@pytest.fixture(autouse=True)
def _no_token(monkeypatch, tmp_path):
    monkeypatch.delenv("KINEMAP_TOKEN")
    monkeypatch.setenv("KINEMAP_HOME", str(tmp_path / "home"))


@pytest.fixture
def serve():
    """Starts a query server, which needs no worker."""
    with ExitStack() as cleanup:

        def start(address="127.0.0.1:0", metrics=None, insecure=False, **settings):
            server = app.serve(Settings(**settings), ["query"], address, metrics=metrics, insecure=insecure)
            cleanup.callback(server.stop)
            return server.address

        yield start


@contextmanager
def answered_with(error, match=None, **connection):
    with Client(**connection) as client, pytest.raises(error, match=match) as raised:
        yield client
    assert TOKEN not in str(raised.value)


@pytest.mark.parametrize("address", ["0.0.0.0:1", "[::]:1", "kinemap.invalid:1"])
def test_other_addresses_need_a_token_or_insecure(address):
    with pytest.raises(InvalidInput, match=r"KINEMAP_TOKEN.*--insecure"):
        app.serve(Settings(), [], address)
    check_exposure(Address.parse(address), Settings(token=TOKEN), insecure=False)
    check_exposure(Address.parse(address), Settings(), insecure=True)


def test_a_token_guards_every_call_but_health(serve):
    address = serve(token=TOKEN)
    for token in None, "wrong", TOKEN[:-1], TOKEN + "x":
        with answered_with(Unauthenticated, server=address, token=token) as client:
            client.nearest("run", "a")
    with answered_with(NotFound, "no run '\\*\\*\\*'", server=address, token=TOKEN) as client:
        client.nearest(TOKEN, "a")
    with grpc.insecure_channel(address) as channel:
        health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        assert health.status == health_pb2.HealthCheckResponse.SERVING
        with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
            ProtoReflectionDescriptorDatabase(channel).get_services()


def test_by_default_only_the_home_s_owner_is_let_in(serve, tmp_path, monkeypatch):
    addresses = serve(), serve()  # servers on one home share the token
    for address in addresses:
        with answered_with(NotFound, server=address.replace("127.0.0.1", "localhost")) as client:
            client.nearest("run", "a")

    monkeypatch.setenv("KINEMAP_HOME", str(tmp_path / "stranger"))
    with answered_with(Unauthenticated, "the file `token` in its home", server=address) as client:
        client.nearest("run", "a")
    kept = tmp_path / "home/token"
    assert kept.stat().st_mode & 0o777 == 0o600
    with answered_with(NotFound, server=address, token=kept.read_text()) as client:
        client.nearest("run", "a")


def test_a_client_that_starts_before_its_server_has_the_token_too(serve):
    address = f"127.0.0.1:{free_ports(1)[0]}"
    with answered_with(NotFound, server=address) as client:
        serve(address)
        client.nearest("run", "a")


def test_the_home_s_token_goes_to_no_other_port(serve, tmp_path):
    """The other server would accept it, and so shows whether it came."""
    stopped = app.serve(Settings(), ["query"], "127.0.0.1:0")
    stopped.stop()
    serve()
    for address in "127.0.0.1:0", stopped.address:
        other = serve(address, home=tmp_path / "other", token=(tmp_path / "home/token").read_text())
        with answered_with(Unauthenticated, server=other) as client:
            client.nearest("run", "a")


@contextmanager
def http_proxy(monkeypatch):
    """Gives the first line of each request that it gets, and refuses them all."""
    seen = []

    class Refuser(StreamRequestHandler):
        def handle(self):
            seen.append(self.rfile.readline().decode())

    with TCPServer(("127.0.0.1", 0), Refuser) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        for variable in "no_proxy", "NO_PROXY", "no_grpc_proxy":
            monkeypatch.delenv(variable, raising=False)
        for variable in "http_proxy", "https_proxy", "grpc_proxy":
            monkeypatch.setenv(variable, f"http://127.0.0.1:{proxy.server_address[1]}")
        yield seen
        proxy.shutdown()


def test_calls_to_this_machine_pass_no_proxy(serve, monkeypatch):
    address = serve()
    with http_proxy(monkeypatch) as seen:
        for target in address, address.replace("127.0.0.1", "localhost"), f"ipv4:{address},{address}":
            with answered_with(NotFound, server=target) as client:
                client.nearest("run", "a")
    assert seen == []


def test_calls_to_other_machines_keep_the_proxy_and_get_no_token_from_the_home(monkeypatch, tmp_path):
    with http_proxy(monkeypatch) as seen, answered_with(Unavailable, server="kinemap.invalid:1") as client:
        client.nearest("run", "a")
    assert seen[0].startswith("CONNECT kinemap.invalid:1")
    assert not (tmp_path / "home").exists()


def test_tls_from_certificate_files(serve, tmp_path):
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    trustme.CA().cert_pem.write_to_path(tmp_path / "stranger.pem")
    certificate.cert_chain_pems[0].write_to_path(tmp_path / "certificate.pem")
    certificate.private_key_pem.write_to_path(tmp_path / "key.pem")
    address = serve(tls_certificate=tmp_path / "certificate.pem", tls_key=tmp_path / "key.pem")

    for error, trusted in (NotFound, "authority.pem"), (Unavailable, "stranger.pem"), (Unavailable, None):
        words = "TLS" if error is Unavailable else None
        with answered_with(error, words, server=address, tls_authority=trusted and tmp_path / trusted) as client:
            client.nearest("run", "a")


def test_a_port_is_never_shared(serve):
    with pytest.raises(Unavailable, match="in use"):
        serve(serve())


def test_a_service_that_is_not_served_is_named_as_the_cause(serve):
    with answered_with(KinemapError, "does not run the service", server=serve()) as client:
        client.get_run("run")


def test_malformed_bytes_are_an_invalid_argument(serve):
    with grpc.insecure_channel(serve(insecure=True)) as channel, pytest.raises(grpc.RpcError, match="INVALID_ARGUMENT"):
        channel.unary_unary("/kinemap.v1.QueryService/Nearest")(b"\x0a\x02\xff\xff")


def test_metrics_count_calls_by_status(serve):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with answered_with(NotFound, server=serve(metrics=f"127.0.0.1:{port}")) as client:
        client.nearest("run", "a")
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}/metrics") as page:
        text = page.read().decode()
    assert 'kinemap_calls_total{method="/kinemap.v1.QueryService/Nearest",status="NOT_FOUND"} 1.0' in text
    assert "kinemap_database_up 1.0" in text


@pytest.mark.parametrize("name", app.SERVICE_NAMES)
def test_each_service_starts_alone_with_health_and_reflection(name, tmp_path):
    server = app.serve(Settings(home=tmp_path), [name], "127.0.0.1:0", insecure=True)
    try:
        with grpc.insecure_channel(server.address) as channel:
            (served,) = [s for s in ProtoReflectionDescriptorDatabase(channel).get_services() if "kinemap" in s]
            health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=served))
    finally:
        server.stop()
    assert served in {f"kinemap.v1.{word.title()}Service" for word in (name, name.removesuffix("s"))}
    assert health.status == health_pb2.HealthCheckResponse.SERVING


def test_a_bad_setting_is_named_without_its_value(monkeypatch):
    monkeypatch.setenv("KINEMAP_JOB_SLOTS", TOKEN)
    with pytest.raises(InvalidInput, match="KINEMAP_JOB_SLOTS") as raised:
        Settings.load()
    assert TOKEN not in str(raised.value)


def test_a_logged_fault_has_its_place_but_not_its_message(serve, monkeypatch, capsys):
    monkeypatch.setattr(Store, "resolve", lambda _, reference: {}[reference])
    monkeypatch.setattr(logging.getLogger(), "handlers", [])
    log_as_json(Settings(), logging.WARNING)
    with answered_with(KinemapError, "KeyError", server=serve()) as client:
        client.nearest("Ann Lee", "a")
    logged = json.loads(capsys.readouterr().err)["exception"]
    assert "test_access.py" in logged and logged.endswith("KeyError") and "Ann Lee" not in logged
