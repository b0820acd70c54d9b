# Two targets: `cpu`, the default, and `gpu`. See docs/deployment.md.

FROM debian:bookworm-slim AS base
# Debian keeps only the newest version of a package, so a pin would soon break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates python3 tini \
    && rm -rf /var/lib/apt/lists/*


FROM base AS build
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3-venv \
    && rm -rf /var/lib/apt/lists/* \
    && python3 -m venv /opt/mien
# `postgres,ray` also gives `mien pool`.
ARG EXTRAS=postgres
# A mirror of PyPI, if you have one.
ARG PIP_INDEX_URL
COPY . /src


FROM build AS build-cpu
# PyTorch comes from its own CPU index, unless an index is given. With a mirror, name a mirror of
# that one here too: PyPI's build works the same, but carries several GB of CUDA libraries.
ARG PIP_EXTRA_INDEX_URL
RUN --mount=type=cache,target=/root/.cache/pip \
    python3 /src/deploy/install_torch.py /opt/mien/bin/pip \
    && /opt/mien/bin/pip install "/src[cpu,${EXTRAS}]"


FROM build AS build-gpu
# CUDA 13 and cuDNN 9 come as wheels, in the versions that PyTorch pins, so one copy serves
# PyTorch, onnxruntime and TensorRT. The host gives only the driver.
RUN --mount=type=cache,target=/root/.cache/pip \
    /opt/mien/bin/pip install "/src[gpu,${EXTRAS}]" \
    onnxruntime-gpu==1.32.0 tensorrt-cu13==10.15.1.29


FROM base AS runtime
RUN useradd --uid 10001 --user-group --create-home mien \
    && install -d -o mien -g mien -m 700 /data \
    && install -d -o mien -g mien /models /models/engines
# Docker logs what a container prints even with --tty, so TTY_COMPATIBLE keeps keys out of it.
ENV PATH=/opt/mien/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    TTY_COMPATIBLE=0 \
    MIEN_HOME=/data \
    MIEN_MODELS=/models \
    MIEN_HOST=0.0.0.0 \
    MIEN_PORT=8000 \
    MIEN_MEDIA_PORTS=20000-20099
USER 10001:10001
WORKDIR /home/mien
VOLUME ["/data", "/models", "/models/engines"]
EXPOSE 8000 20000-20099/udp
# The first start fetches the models, and on a GPU builds an engine for each.
HEALTHCHECK --interval=15s --timeout=5s --start-period=30m \
    CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['MIEN_PORT'])); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
# As process 1, Python would ignore a stop while the models load.
ENTRYPOINT ["tini", "--", "mien"]
CMD ["serve"]


FROM runtime AS gpu
# On ARM, where onnxruntime cannot use TensorRT, set MIEN_DEVICE=cuda.
# Naming the device makes a GPU that does not work an error, and not a quiet turn to the CPU.
ENV MIEN_DEVICE=tensorrt \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    NVIDIA_REQUIRE_CUDA="cuda>=13.0"
COPY --from=build-gpu /opt/mien /opt/mien


FROM runtime AS cpu
COPY --from=build-cpu /opt/mien /opt/mien
