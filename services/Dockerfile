# The one image of every kinemap container. Build it from the repository's root.
# Debian 13, because z3's wheel for ARM64 needs a newer glibc than Debian 12 has.
FROM python:3.13.11-slim-trixie AS base

FROM base AS build
ENV UV_PROJECT_ENVIRONMENT=/opt/kinemap UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never UV_NO_CACHE=1
RUN python -m venv /opt/uv && /opt/uv/bin/pip install --quiet uv==0.13.15
WORKDIR /opt/source
# The dependencies get a layer of their own, which a change to the code leaves alone.
COPY pyproject.toml uv.lock ./
RUN /opt/uv/bin/uv sync --locked --no-dev --extra cluster --no-install-project --no-build
COPY README.md ./
COPY migrations migrations
COPY proto/kinemap proto/kinemap
COPY services/kinemap services/kinemap
RUN /opt/uv/bin/uv sync --locked --no-dev --extra cluster --no-editable

FROM base
# A new named volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --home-dir /var/lib/kinemap kinemap \
    && install --directory --owner kinemap --group kinemap /var/lib/kinemap /var/lib/kinemap-secrets
COPY --from=build /opt/kinemap /opt/kinemap
COPY --chmod=644 services/secrets.sh /opt/secrets.sh
# Numba would cache its compiled code beside the source, where this user cannot write.
ENV PATH=/opt/kinemap/bin:$PATH KINEMAP_HOME=/var/lib/kinemap NUMBA_CACHE_DIR=/var/lib/kinemap/numba
USER 10001
WORKDIR /var/lib/kinemap
EXPOSE 50051 9090
CMD ["kinemap", "serve", "--listen", "0.0.0.0:50051"]
