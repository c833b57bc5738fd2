"""The whole stack of docker-compose.yml, used through its one published port."""

import json
import re
import shlex
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from itertools import dropwhile, takewhile
from urllib.request import urlopen

import pytest
import trustme

from kinemap import Client
from kinemap.app import SERVICE_NAMES, all_services
from kinemap.core.errors import NotFound, Unauthenticated, Unavailable
from kinemap.core.settings import Settings
from kinemap.v1.common_pb2 import RUN_STATE_SUCCEEDED
from tests.processes import ROOT, eventually
from tests.stack.compose import PATH, Compose, configuration, program

pytestmark = pytest.mark.stack

SECRET_ENDINGS = "TOKEN", "PASSWORD", "KEY"


@pytest.fixture(scope="module")
def stack():
    with Compose() as compose:
        compose.up("proxy")
        yield compose


@pytest.fixture(scope="module")
def client(stack):
    with Client(server=stack.published, token=stack.secret("kinemap_token")) as connected:
        yield connected


@pytest.fixture(scope="module")
def tickets(client):
    states = [["New", "Open", "Closed"]] * 50 + [["New", "Open", "Held", "Open", "Closed"]] * 20
    laws = [["triage", "hold", "resume", "close"]] * 30 + [["triage", "close"]] * 70
    return client.align(states, laws, name="tickets")


def grpcurl(stack, *arguments, data="{}", header="user: test"):
    token = f"authorization: Bearer {stack.secret('kinemap_token')}"
    options = ["-plaintext", "-H", token, "-H", header, *(["-d", data] if "/" in arguments[0] else [])]
    ended = subprocess.run([program("grpcurl"), *options, stack.published, *arguments], capture_output=True, text=True)
    return ended.stdout + ended.stderr


def calls(container, method):
    """How many calls of a method the container has answered, according to its metrics."""
    with urlopen(f"http://{container.address}:9090/metrics") as page:
        counts = re.findall(rf'^kinemap_calls_total{{method="\S*{method}".* (\S+)$', page.read().decode(), re.MULTILINE)
    return sum(map(float, counts))


def test_the_file_keeps_its_promises():
    services = configuration()["services"]
    ports = [(name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", [])]
    assert ports == [("proxy", "127.0.0.1")]
    for name, service in services.items():
        assert re.fullmatch(r"kinemap(-proxy)?:local|.*:\d+\.\d+.*", service["image"])
        assert ("healthcheck" in service) == ("restart" in service) == (name not in ("secrets", "migrate"))
        secrets = [value for key, value in service.get("environment", {}).items() if key.endswith(SECRET_ENDINGS)]
        assert all(value.startswith("/var/lib/kinemap-secrets/") for value in secrets)  # only ever a file's name
        assert {mount["type"] for mount in service.get("volumes", [])} <= {"volume"}  # a clone's modes do not matter
    for name in SERVICE_NAMES:
        assert services[name]["command"][:3] == ["kinemap", "serve", name]
        assert int(services[name]["stop_grace_period"].removesuffix("s")) > Settings().drain_seconds + 5


def test_the_manual_s_lines_turn_the_cluster_on(tmp_path):
    (line,) = re.findall(r"^printf .*\.env$", (ROOT / "docs/deployment.md").read_text(), re.MULTILINE)
    subprocess.run(["sh", "-c", line], cwd=tmp_path, check=True)
    command = [program("docker-compose"), "--env-file", tmp_path / ".env", "config", "--format", "json"]
    services = json.loads(subprocess.check_output(command, cwd=ROOT, env={"PATH": PATH}))["services"]
    address = services["alignment"]["environment"]["KINEMAP_CLUSTER"]
    assert address in services["worker"]["command"] and f"--host={address}" in services["scheduler"]["command"]


def test_the_main_job(stack, client, tickets):
    assert client.between("tickets", "New", "Open")[0].law == "triage"
    assert client.between("tickets", "Held", "Open")[0].law == "resume"
    asked = json.dumps({"run": "tickets", "tokens": ["New"]})
    reply = json.loads(grpcurl(stack, "kinemap.v1.QueryService/Nearest", data=asked))
    assert reply["neighbours"]["tokens"] == [found.token for found in client.nearest("tickets", "New")]


def test_every_service_is_listed_routed_and_probed(stack):
    protos = "".join(path.read_text() for path in (ROOT / "proto").rglob("*.proto"))
    first_methods = dict(re.findall(r"^service (\w+).*?^\s+rpc (\w+)", protos, re.MULTILINE | re.DOTALL))
    owners = {service.full_name: service.name for service in all_services()}
    listed = grpcurl(stack, "list").split()
    for service, method in first_methods.items():
        full_name = f"kinemap.v1.{service}"
        assert full_name in listed
        before = calls(stack[owners[full_name]], method)
        grpcurl(stack, f"{full_name}/{method}")
        assert calls(stack[owners[full_name]], method) == before + 1
        probe = {"data": json.dumps({"service": full_name}), "header": f"kinemap-service: {owners[full_name]}"}
        assert json.loads(grpcurl(stack, "grpc.health.v1.Health/Check", **probe)) == {"status": "SERVING"}


def test_the_port_needs_the_token_which_is_in_no_log(stack, tickets):
    with Client(server=stack.published) as stranger, pytest.raises(Unauthenticated):
        stranger.get_run("tickets")
    logs = "".join(log.read_text() for log in stack.folder.glob("*/log"))
    assert tickets.id in logs
    for name in "kinemap_token", "kinemap_database_password", "kinemap_s3_secret_key":
        assert stack.secret(name) not in logs


def test_the_object_store_s_other_port_lets_in_only_its_own_certificate(stack):
    """Ports on the container's own address stand for those on its loopback too, so the file's flags are checked."""
    flags = stack.services["objects"]["command"]
    assert [flag for flag in flags if "ip" in re.split(r"[-.=]", flag)] == ["-ip=127.0.0.1", "-s3.ip.bind=0.0.0.0"]
    address = f"{stack['objects'].address}:{stack.seaweedfs_ports['-s3.port.grpc']}"

    def is_let_in(*options):
        command = [program("grpcurl"), "-connect-timeout", "2", *options, address, "list"]
        return subprocess.run(command, capture_output=True).returncode == 0

    certificate, key = (stack.folder / f"volumes/secrets/seaweedfs.{kind}" for kind in ("crt", "key"))
    assert is_let_in("-insecure", "-cert", certificate, "-key", key)
    assert not is_let_in("-insecure")
    assert not is_let_in("-plaintext")


def test_the_manual_s_grpcurl_commands_run(stack, tickets):
    (commands,) = re.findall(
        r"^grpcurl .*?(?=```)", (ROOT / "docs/deployment.md").read_text(), re.MULTILINE | re.DOTALL
    )
    variables = {"PATH": PATH, "KINEMAP_TOKEN": stack.secret("kinemap_token")}
    shell = ["bash", "-ec", commands.replace("127.0.0.1:50051", stack.published)]
    printed = subprocess.check_output(shell, env=variables, text=True)
    assert '"neighbours"' in printed and '"status": "SERVING"' in printed


def compose_lines(holding=""):
    """The words after each `docker compose` in the manual's blocks, up to a comment or a redirection of its input."""
    blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / "docs/deployment.md").read_text(), re.MULTILINE | re.DOTALL)
    lines = re.findall(r"docker compose ([^<#)\n]*)", "".join(blocks))
    return [shlex.split(line) for line in lines if holding in line]


def in_its_container(stack, holding, given=b""):
    ((_, *words),) = compose_lines(holding)
    service, *command = dropwhile(lambda word: word.startswith("-"), words)
    return stack[service].execute(command, given)


def test_the_manual_gives_compose_flags_that_it_has():
    for verb, *words in compose_lines():
        usage = subprocess.check_output([program("docker-compose"), verb, "--help"], text=True)
        assert f"compose {verb} " in usage
        flags = words if verb == "up" else takewhile(lambda word: word.startswith("-"), words)
        assert {flag for flag in flags if flag.startswith("-")} <= set(re.findall(r"-[\w-]+", usage))
        assert {word.partition("=")[0] for word in words if "=" in word} <= set(configuration()["services"])


def test_the_manual_s_commands_for_a_backup_and_a_token_run_in_their_containers(stack, tickets):
    assert in_its_container(stack, "cat /var").decode() == stack.secret("kinemap_token")
    in_its_container(stack, "kinemap backup")
    ((_, copied, _),) = compose_lines("cp ")
    service, path = copied.split(":")
    with Compose() as new:
        new.up("migrate")
        in_its_container(new, "kinemap restore", given=stack[service].execute(["cat", path]))
        assert json.loads(new["migrate"].execute(["kinemap", "runs", "get", "tickets", "--json"]))["id"] == tickets.id
        before = new.secret("kinemap_token")
        in_its_container(new, "secrets rm")
        new.add("secrets").wait_until_ready()
        assert new.secret("kinemap_token") not in ("", before)


def test_the_manual_s_command_for_abandoned_uploads_runs(stack, tickets):
    (order,) = re.findall(r"^echo (s3\.clean.*) \|", (ROOT / "docs/deployment.md").read_text(), re.MULTILINE)
    ports = stack.seaweedfs_ports
    master = f"{stack['objects'].address}:{ports['-master.port']}.{ports['-master.port.grpc']}"
    shell = [program("weed"), "shell", "-master", master]
    ended = subprocess.run(shell, input=f"{order}\n", capture_output=True, text=True, timeout=60)
    assert ended.returncode == 0 and not re.search("error|unknown|not defined", ended.stdout + ended.stderr)


def test_tls_at_the_proxy_as_the_manual_describes_it(stack, tickets):
    (lines,) = re.findall(r"^listen .*?(?=```)", (ROOT / "docs/deployment.md").read_text(), re.MULTILINE | re.DOTALL)
    proxy = stack.add("proxy")
    proxy.kill()
    authority = trustme.CA()
    authority.cert_pem.write_to_path(proxy.folder / "authority.pem")
    issued = authority.issue_cert(proxy.address)
    issued.cert_chain_pems[0].write_to_path(proxy.folder / "certificate.pem")
    issued.private_key_pem.write_to_path(proxy.folder / "key.pem")
    lines = lines.replace("0.0.0.0", proxy.address).replace("/etc/kinemap", str(proxy.folder))
    conf = proxy.folder / "nginx.conf"
    conf.write_text(re.sub(r"listen \S+ http2;", lines, conf.read_text()))
    proxy.start()
    proxy.wait_until_ready()

    access = {"token": stack.secret("kinemap_token"), "tls_authority": proxy.folder / "authority.pem"}
    with Client(server=f"{proxy.address}:50051", **access) as secure:
        assert secure.get_run("tickets").id == tickets.id


def test_secrets_are_random_and_a_second_start_keeps_them(stack):
    names = [path.name for path in stack.folder.glob("volumes/secrets/kinemap_*")]
    before = [stack.secret(name) for name in names]
    assert len(set(before)) == 4 and all(re.fullmatch("[0-9a-f]{48}", secret) for secret in before)
    for service in "secrets", "migrate":
        stack[service].start()
        stack[service].wait_until_ready()
    assert [stack.secret(name) for name in names] == before


def test_large_uploads_downloads_and_errors_pass_through(client, tmp_path):
    sequences = [[f"{row}-{column}".ljust(2000, "x") for column in range(100)] for row in range(100)]  # 20 MB
    assert list(client.log(client.import_log(sequences))) == sequences
    with pytest.raises(NotFound, match="😀" * 128):
        client.get_run("😀" * 128)


def test_a_new_replica_takes_calls_and_outlives_the_first(stack, client):
    first, second = stack["embedding"], stack.add("embedding")
    second.wait_until_ready()
    log = client.import_log([["a", "b", "c"], ["b", "c", "a"]])

    def second_is_reached():
        with pytest.raises(NotFound):
            client.train("no-such-log")
        return calls(second, "TrainSpace")

    eventually(second_is_reached)
    first.process.send_signal(signal.SIGTERM)
    assert first.process.wait() == 0
    assert client.train(log).state == RUN_STATE_SUCCEEDED


def test_a_watch_and_its_run_outlive_containers_that_are_replaced(stack, client):
    stack["world"].kill()
    with pytest.raises(Unavailable, match="the world service is not available"):
        client.generate()
    states = [["New", "Closed"]] * 20
    run = client.align(states, [["close"]] * 20, wait=False)  # it waits for a world worker to read the logs

    watch = client.watch(run)
    next(watch)
    stack["runs"].kill()
    with ThreadPoolExecutor() as pool:
        changes = pool.submit(list, watch)
        for service in "runs", "world":
            stack.add(service)
        assert changes.result()[-1].state == RUN_STATE_SUCCEEDED
