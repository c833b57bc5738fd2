#!/usr/bin/env bash
# A wheel, and an install from a git URL, each run the demo outside the checkout.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
uv=$root/.tools/uv/bin/uv
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$uv" build --quiet --wheel --out-dir "$scratch/dist" "$root"
"$uv" export --quiet --project "$root" --locked --no-dev --no-emit-project --no-hashes -o "$scratch/locked.txt" >/dev/null
cd "$scratch"
for source in dist/*.whl "git+file://$root"; do
    "$uv" venv --quiet --clear --python "$root/.venv/bin/python" env
    "$uv" pip install --quiet --python env --constraint locked.txt "$source"
    export KINEMAP_HOME=$(mktemp -d "$scratch/home.XXXX")
    env/bin/kinemap demo | grep "Verdict: reliable"
    env/bin/kinemap report demo --out report.html
done
