#!/usr/bin/env bash
# Installs the browser that the report's tests drive, on Debian, with a font that has Helvetica's widths.
set -euo pipefail

command -v chromium-headless-shell >/dev/null && exit 0

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

as_root apt-get update -qq
as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium-headless-shell fonts-liberation
