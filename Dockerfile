# CPU:            docker build -t dragoman .
# NVIDIA GPU:     docker build -t dragoman:cuda --build-arg DEVICE=cuda .
# An older CUDA:  docker build -t dragoman:cuda --build-arg DEVICE=cuda --build-arg CUDA=cu126 .
# With a model:   docker build -t dragoman --build-arg MODEL=google-t5/t5-small .

# Any Debian image with Python 3.11 or later, its headers and its venv module.
ARG BASE_IMAGE=docker.io/library/python:3.12-slim-bookworm

FROM ${BASE_IMAGE} AS build
RUN apt-get update && apt-get install -y --no-install-recommends g++
RUN python3 -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH
WORKDIR /source
COPY constraints.txt .
# The usual torch wheel brings gigabytes of CUDA 13. An empty TORCH_INDEX means pip's own index.
ARG DEVICE=cpu
ARG CUDA=
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN if [ "$DEVICE" = cuda ]; then TORCH_INDEX=${CUDA:+https://download.pytorch.org/whl/$CUDA}; fi \
    && pip install --no-cache-dir -c constraints.txt ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} torch
COPY pyproject.toml setup.py MANIFEST.in README.md LICENSE ./
COPY model model
COPY service service
# A failed native build is only a warning to pip, but must not make a slow image.
RUN pip install --no-cache-dir -c constraints.txt . \
    && python -c "from dragoman.model.backends.native.library import runnable_builds as b; assert b()" \
    && cd /opt/venv/lib/python3*/site-packages && rm -rf torch/include torch/test

FROM ${BASE_IMAGE}
ARG DEVICE=cpu
# Triton compiles its launcher when the server starts.
RUN if [ "$DEVICE" = cuda ]; then \
        apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev \
        && rm -rf /var/lib/apt/lists/*; \
    fi \
    && useradd --uid 10001 --no-create-home --home-dir /tmp dragoman \
    && install -d -o dragoman /models
COPY --from=build /opt/venv /opt/venv
USER 10001
ARG MODEL=
ENV PATH=/opt/venv/bin:$PATH HF_HOME=/models DRAGOMAN_HOST=0.0.0.0 DRAGOMAN_MODEL=$MODEL
# Where GKE mounts the driver, outside the loader's cache.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64
RUN if [ -n "$MODEL" ]; then dragoman download; fi
EXPOSE 8000
HEALTHCHECK --interval=15s --start-period=10m CMD ["python", "-c", \
    "import os, urllib.request as r; r.build_opener(r.ProxyHandler({})).open(f\"http://127.0.0.1:{os.getenv('DRAGOMAN_PORT', 8000)}/readyz\", timeout=5)"]
ENTRYPOINT ["dragoman"]
CMD ["serve"]
