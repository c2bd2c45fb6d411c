ARG BASE=docker.io/nvidia/cuda:13.0.3-base-ubuntu24.04@sha256:7c7413a56200486f71f181cad9310f6fd31b6bb21816ade15fc9c1e1e927a5c1
FROM ${BASE}

RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        ca-certificates g++ python3 python3-dev python3-venv \
    && rm -rf /var/lib/apt/lists/*

# Exactly the locked packages. CUDA's libraries and its compiler are among them.
ENV PATH=/opt/venv/bin:${PATH}
COPY constraints.txt /opt/repro/
RUN python3 -m venv /opt/venv \
    && pip install --no-cache-dir --no-deps --requirement /opt/repro/constraints.txt

COPY . /opt/repro/
RUN chmod -R a+rX /opt/repro \
    && pip install --no-cache-dir --no-deps --no-build-isolation --editable /opt/repro \
    && pip check \
    && REPRO_CACHE=/tmp/build python -m repro.ops.prebuild \
    && python -m compileall -q /opt/repro/repro \
    && rm -rf /tmp/build \
    && install -d -m 1777 /out /home/repro

# HOME and USER also serve any user given by --user. Only /out need be writable, or large.
ENV HOME=/home/repro USER=repro REPRO_CONTAINER_OUT=/out REPRO_CACHE=/out/.cache
USER 1000:1000
WORKDIR /out
ENTRYPOINT ["repro"]
CMD ["--help"]
