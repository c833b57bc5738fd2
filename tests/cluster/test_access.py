"""Who may reach the cluster, and what it learns."""

import socket
import ssl
import subprocess
from contextlib import suppress

import psutil
import pytest
import trustme
from distributed import Client, Security

from kinemap.core.errors import InvalidInput
from tests.processes import KINEMAP, environment
from tests.stack.compose import free_ports

pytestmark = pytest.mark.cluster

HTTP_PORT = 8787


def listeners(container):
    first = psutil.Process(container.process.pid)
    sockets = [each for process in (first, *first.children(recursive=True)) for each in process.net_connections()]
    return {each.laddr for each in sockets if each.status == psutil.CONN_LISTEN}


def is_greeted(address, certificate):
    """Dask speaks first, to whomever it has let in."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if certificate:
        context.load_cert_chain(certificate)
    with suppress(ssl.SSLError, ConnectionError), context.wrap_socket(socket.create_connection(address, 30)) as secure:
        return bool(secure.recv(1))
    return False


def test_every_port_that_takes_work_demands_the_stack_s_certificate(cluster, tmp_path):
    trustme.CA().issue_cert("stranger").private_key_and_cert_chain_pem.write_to_path(other := tmp_path / "other.pem")
    ours = cluster.variables["DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT"]
    for container, count in (cluster.scheduler, 1), (cluster.workers[0], 2):  # a worker, and its nanny
        assert {address.ip for address in listeners(container)} == {container.address}
        ports = [address for address in listeners(container) if address.port != HTTP_PORT]
        assert len(ports) == count
        for address in ports:
            assert [is_greeted(address, certificate) for certificate in (ours, other, None)] == [True, False, False]


def test_no_secret_and_no_data_is_in_a_task_a_log_or_the_dashboard(rig, cluster):
    with pytest.raises(InvalidInput):
        rig.trick("refuse Ann Lee, 4 Mill Lane")
    job, (piece,) = rig.spread("hold")
    piece.started()

    def tasks(dask_scheduler):
        import cloudpickle

        return {key: repr(cloudpickle.dumps(task.run_spec)) for key, task in dask_scheduler.tasks.items()}

    ours = cluster.variables["DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT"]
    security = Security(tls_ca_file=ours, tls_client_cert=ours)
    with Client(cluster.variables["KINEMAP_CLUSTER"], security=security, set_as_default=False) as client:
        sent = client.run_on_scheduler(tasks)
    pages = [cluster.page(f"info/task/{key}.html") for key in sent]
    pages += map(cluster.page, ["status", "info/main/workers.html", "info/main/logs.html", "json/identity.json"])
    piece.release()
    rig.client.wait(job.run)

    assert len(sent) == 2 and all(job.run.id in task for task in sent.values())
    seen = "".join([*sent.values(), *pages, *(each.log.read_text() for each in [cluster.scheduler, *cluster.workers])])
    secrets = [rig.variables[f"KINEMAP_{name}"] for name in ("DATABASE_PASSWORD", "S3_ACCESS_KEY", "S3_SECRET_KEY")]
    assert [secret for secret in [*secrets, "Mill Lane"] if secret in seen] == []


@pytest.mark.parametrize(
    ("address", "words"), [("tcp://127.0.0.1:{}", "cannot reach the cluster"), ("tls://127.0.0.1:{}", "TLS")]
)
def test_a_command_says_why_it_cannot_use_a_cluster(tmp_path, address, words):
    variables = {"KINEMAP_HOME": tmp_path, "KINEMAP_CLUSTER": address.format(*free_ports(1))}
    ended = subprocess.run([*KINEMAP, "generate"], env=environment(variables), capture_output=True, text=True)
    assert ended.returncode == 1 and words in " ".join(ended.stderr.split()) and "Traceback" not in ended.stderr
