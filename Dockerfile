# docker build --tag glasswood .                    for a CPU
# docker build --tag glasswood:gpu --target gpu .   for an NVIDIA GPU, whose libraries come from pip
#
# The base needs `python3`, 3.11 to 3.14, with venv, and glibc.
ARG BASE_IMAGE=docker.io/library/python:3.11-slim

FROM ${BASE_IMAGE} AS libraries
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
# Without the code, so that a change to it reuses this layer.
COPY pyproject.toml constraints.txt ./
RUN python3 -m venv /opt/glasswood \
    && /opt/glasswood/bin/pip install --constraint constraints.txt . \
    && /opt/glasswood/bin/pip uninstall --yes glasswood

FROM libraries AS cpu-libraries
RUN find /opt/glasswood \( -name '*providers_cuda*' -o -name '*providers_tensorrt*' \) -delete

FROM libraries AS gpu-libraries
RUN /opt/glasswood/bin/pip install --constraint constraints.txt '.[cuda]' \
    && /opt/glasswood/bin/pip uninstall --yes glasswood

FROM libraries AS code
COPY README.md LICENSE ./
COPY glasswood glasswood
COPY service service
COPY training training
RUN /opt/glasswood/bin/pip install --no-deps --prefix /code .

FROM ${BASE_IMAGE} AS runtime
ENV PATH=/opt/glasswood/bin:$PATH \
    HOME=/tmp \
    ORT_DISABLE_TELEMETRY=1 \
    GLASSWOOD_HOST=0.0.0.0 \
    GLASSWOOD_PORT=8000 \
    GLASSWOOD_MODELS=/models
USER 10001:10001
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["python3", "-I", "-c", \
    "import http.client, os; link = http.client.HTTPConnection('127.0.0.1', int(os.environ['GLASSWOOD_PORT'])); link.request('GET', '/readyz'); raise SystemExit(link.getresponse().status != 200)"]
ENTRYPOINT ["glasswood"]
CMD ["serve"]

FROM runtime AS gpu
ENV GLASSWOOD_DEVICE=cuda NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY --from=gpu-libraries /opt/glasswood /opt/glasswood
COPY --from=code /code /opt/glasswood

# Last, so that it is the default.
FROM runtime AS cpu
ENV GLASSWOOD_DEVICE=cpu
COPY --from=cpu-libraries /opt/glasswood /opt/glasswood
COPY --from=code /code /opt/glasswood
