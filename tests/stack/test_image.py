"""The images, built by buildah with no engine and no registry, on a stand-in for their bases."""

import json
import os
import re
import shutil
import ssl
import subprocess
import tempfile
import tomllib
from pathlib import Path

import psutil
import pytest
from packaging import tags
from packaging.utils import parse_wheel_filename

from tests.processes import ROOT
from tests.stack.compose import program

pytestmark = [pytest.mark.stack, pytest.mark.timeout(1200)]

GLIBC_MINOR = {"bookworm": 36, "trixie": 41}
STAND_IN = "python3,python3-venv,python-is-python3,ca-certificates,passwd,libstdc++6"
ROOM_BYTES = 12 << 30  # twice what the builds take
CERTIFICATES = "/etc/host-certificates.pem"


def base_of(dockerfile):
    return re.search(r"^FROM (\S+)", (ROOT / "services" / dockerfile).read_text(), re.MULTILINE)[1]


PYTHON, DEBIAN = re.fullmatch(r"python:(\d+\.\d+)\.\d+-slim-(\w+)", base_of("Dockerfile")).groups()


@pytest.fixture(scope="module")
def folder():
    """In memory where there is room: buildah copies each layer whole, which takes minutes on a slow disk."""
    is_roomy = min(shutil.disk_usage("/dev/shm").free, psutil.virtual_memory().available) > ROOM_BYTES
    with tempfile.TemporaryDirectory(dir="/dev/shm" if is_roomy else None) as made:
        (path := Path(made)).chmod(0o755)  # apt downloads as another user
        yield path


@pytest.fixture(scope="module")
def buildah(folder):
    """Runs buildah on a store of its own, which holds Debian with its own Python under the name of each base."""
    store = ["--root", folder / "store", "--runroot", folder / "run", "--storage-driver", "vfs"]
    variables = os.environ | {"BUILDAH_ISOLATION": "chroot", "TMPDIR": str(folder)}

    def run(*arguments):
        ended = subprocess.run([program("buildah"), *store, *arguments], env=variables, capture_output=True, text=True)
        assert ended.returncode == 0, ended.stdout + ended.stderr
        return ended.stdout.strip()

    system = folder / "system.tar"
    debian = ["--quiet", "--variant=essential", "--dpkgopt=force-unsafe-io", f"--include={STAND_IN}", DEBIAN, system]
    subprocess.run([program("mmdebstrap"), *debian], env=variables, check=True)
    container = run("from", "scratch")
    run("add", container, system, "/")
    # Packages may come through a proxy or a mirror that only the host knows.
    run("copy", container, Path(ssl.get_default_verify_paths().cafile).resolve(), CERTIFICATES)
    if Path("/etc/pip.conf").exists():
        run("copy", container, "/etc/pip.conf", "/etc/pip.conf")
    for variable in (
        "PATH=/usr/local/bin:/usr/sbin:/usr/bin",
        f"SSL_CERT_FILE={CERTIFICATES}",
        f"PIP_CERT={CERTIFICATES}",
    ):
        run("config", "--env", variable, container)
    run("commit", "--rm", container, base := f"docker.io/library/{base_of('Dockerfile')}")
    run("tag", base, f"docker.io/library/{base_of('proxy.Dockerfile')}")
    return run


@pytest.fixture(scope="module")
def context(tmp_path_factory):
    """The repository as a clone under umask 077 has it."""
    folder = tmp_path_factory.mktemp("context") / "clone"
    shutil.copytree(
        ROOT, folder, ignore=shutil.ignore_patterns(".git", ".venv", ".tools", ".*_cache", ".hypothesis", "__pycache__")
    )
    for path in folder.rglob("*"):
        path.chmod(path.stat().st_mode & 0o700)
    return folder


def started(buildah, context, dockerfile):
    buildah("build", "--pull-never", "--tag", "built", "--file", context / "services" / dockerfile, context)
    return buildah("from", "--pull-never", "built")


def test_the_image_does_the_main_job_as_its_own_user(buildah, context):
    container = started(buildah, context, "Dockerfile")
    buildah("copy", "--chown", "10001", container, ROOT / "examples", "/examples")

    def inside(command):
        return buildah("run", container, "--", "sh", "-c", command)

    assert inside("id -un; python -c 'import sys; print(*sys.version_info[:2], sep=\".\")'").split() == [
        "kinemap",
        PYTHON,
    ]
    aligned = json.loads(inside("kinemap align /examples/statuses.csv /examples/audit.csv --name tickets --json"))
    assert aligned["verdict"] == "reliable" and aligned["linked_cases"] > 0
    assert json.loads(inside("kinemap between tickets New Assigned --json"))["results"][0]["token"] == "assign"
    assert inside("find $NUMBA_CACHE_DIR -name '*.nbc'")
    inside("kinemap report tickets --out report.html && python -c 'import distributed, gensim, psycopg, z3'")
    assert inside("ls /opt; find /opt -name pytest").split() == ["kinemap", "secrets.sh"]
    secrets = inside("export KINEMAP_SECRETS_DIR=/var/lib/kinemap-secrets; sh /opt/secrets.sh; ls $KINEMAP_SECRETS_DIR")
    assert {"kinemap_token", "seaweedfs.crt"} <= set(secrets.split())


def test_the_proxy_s_configuration_can_be_read_by_any_user(buildah, context):
    container = started(buildah, context, "proxy.Dockerfile")
    read = buildah("run", "--user", "101", container, "--", "cat", "/etc/nginx/nginx.conf")
    assert read == (ROOT / "services/nginx.conf").read_text().strip()


@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
def test_the_lock_has_a_wheel_of_every_dependency_for_the_base(machine):
    platforms = [f"manylinux_2_{minor}_{machine}" for minor in range(5, GLIBC_MINOR[DEBIAN] + 1)]
    platforms.append(f"manylinux2014_{machine}")
    version = tuple(map(int, PYTHON.split(".")))
    accepted = {*tags.cpython_tags(version, platforms=platforms), *tags.compatible_tags(version, platforms=platforms)}
    export = [ROOT / ".tools/uv/bin/uv", "export", "--frozen", "--no-dev", "--no-emit-project", "--no-hashes"]
    export += ["--extra", "cluster"]
    needed = set(re.findall(r"^(\S+)==(\S+)", subprocess.check_output(export, cwd=ROOT, text=True), re.MULTILINE))

    def fits(wheel):
        return parse_wheel_filename(wheel["url"].rpartition("/")[2])[3] & accepted

    locked = tomllib.loads((ROOT / "uv.lock").read_text())["package"]
    served = {(each["name"], each["version"]) for each in locked if any(map(fits, each.get("wheels", [])))}
    assert needed and needed - served == set()


def test_scripts_keep_their_line_ends_in_a_clone_on_windows():
    listed = subprocess.check_output(["git", "ls-files", "--eol", "*.sh", ".ci/run"], cwd=ROOT, text=True).splitlines()
    assert listed and [line for line in listed if "eol=lf" not in line] == []
