# One image for the stages and the workers. From the top of the checkout:
#   docker build -f deploy/Dockerfile -t tipoc:0.3.0 .
ARG PYTHON_IMAGE=python:3.12-slim-bookworm

FROM ${PYTHON_IMAGE} AS build
RUN apt-get update \
    && apt-get install -y --no-install-recommends gcc libc6-dev libmariadb-dev pkg-config
COPY pyproject.toml README.md /source/
COPY coordinator /source/coordinator
COPY shared /source/shared
COPY worker /source/worker
RUN python -m venv /opt/tipoc && /opt/tipoc/bin/pip install --no-cache-dir "/source[postgresql]"

FROM ${PYTHON_IMAGE}
RUN apt-get update \
    && apt-get install -y --no-install-recommends libmariadb3 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /tmp --no-create-home tipoc \
    && install -d -o tipoc -g tipoc /tipoc /tipoc/runs
COPY --from=build /opt/tipoc /opt/tipoc
# Compiled kernels are cached under HOME, so /tmp and /tipoc/runs are all that must be writable.
ENV PATH=/opt/tipoc/bin:$PATH HOME=/tmp
USER 10001:10001
WORKDIR /tipoc
CMD ["tipoc", "--help"]
