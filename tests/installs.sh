#!/usr/bin/env bash
# Installs kinemap outside the checkout, as other people would.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
uv=$root/.tools/uv/bin/uv
scratch=$(mktemp -d)
trap 'wait; rm -rf "$scratch"' EXIT

install_into() {
    "$uv" venv --quiet --python "$root/.venv/bin/python" "$1"
    "$uv" pip install --quiet --python "$@"
}

from_git_with_the_locked_versions() {
    "$uv" export --quiet --project "$root" --locked --no-dev --no-emit-project --no-hashes -o locked.txt >/dev/null
    install_into locked --constraint locked.txt "git+file://$root"
    export KINEMAP_HOME=$scratch/home
    locked/bin/kinemap demo | grep "Verdict: reliable"
    locked/bin/kinemap report demo --out report.html
}

from_a_wheel_with_the_lowest_versions() {
    "$uv" build --quiet --wheel --out-dir dist "$root"
    "$uv" pip compile --quiet --python "$root/.venv/bin/python" --resolution lowest-direct --only-binary :all: \
        --all-extras "$root/pyproject.toml" -o lowest.txt >/dev/null
    install_into lowest --requirements lowest.txt dist/*.whl hypothesis openpyxl pytest pytest-timeout trustme
    grep -E '^(numpy|protobuf|grpcio)==' lowest.txt
    diff <(cd "$root/proto/kinemap/v1" && cat ./*.proto) <(cat lowest/lib/*/site-packages/kinemap/v1/*.proto)
    cd "$root"
    "$scratch/lowest/bin/pytest" -q -p no:cacheprovider "$@"
}

# A part of the tests that reaches into each kind of dependency.
(($#)) || set -- tests/{cli,core,formats,index,query,released} tests/{embedding,reasoning}/test_service.py \
    tests/rpc/test_{access,patience}.py tests/store/test_settings.py tests/alignment/test_silent_steps.py \
    tests/alignment/test_precedent.py tests/world/test_graph_files.py
cd "$scratch"
from_git_with_the_locked_versions &
from_a_wheel_with_the_lowest_versions "$@"
wait $!
