# An image that runs `otio-vfa watch`. It has been linted, but never built: see docs/watching.md.
# Build it in the root of a checkout:
#   docker build -f docs/deployment/Dockerfile -t otio-vfa .

# This stage has the C++ compiler that OpenTimelineIO needs on Python 3.14.
FROM python:3.14-trixie AS build
# For an NVIDIA GPU, set this to ".[cuda]".
ARG INSTALL_ARGUMENTS="--torch-backend=cpu ."
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY adapters adapters
COPY hooks hooks
COPY models models
COPY otio_vfa otio_vfa
RUN pip install --no-cache-dir uv==0.14.1 \
    && uv venv --python 3.14 /opt/otio-vfa \
    && uv pip install --python /opt/otio-vfa --compile-bytecode $INSTALL_ARGUMENTS

FROM python:3.14-slim-trixie
COPY --from=build /opt/otio-vfa /opt/otio-vfa
# Any user may write to /cache, so that `--user` can name the owner of the watched directory.
RUN useradd --uid 1000 otio-vfa && install --directory --mode 1777 /cache
ENV PATH=/opt/otio-vfa/bin:$PATH \
    HOME=/cache \
    USER=otio-vfa \
    OTIO_VFA_CACHE=/cache/otio-vfa \
    HF_HOME=/cache/huggingface \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility,video
USER 1000
WORKDIR /cache
VOLUME /cache
ENTRYPOINT ["otio-vfa"]
CMD ["watch", "/inbox"]
