# docs/installation.md says how to use this image, and what has been tested.
FROM python:3.13-slim

RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap ca-certificates git openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 tenure \
    && install -d -o tenure -g tenure -m 700 /data /data/home /data/cache /workspace

ARG EXTRAS=anthropic,bedrock,google,memory,openai,otel,sigma,ssh
COPY pyproject.toml constraints.txt README.md LICENSE /usr/src/tenure/
COPY src /usr/src/tenure/src
RUN python -m venv /opt/tenure \
    && /opt/tenure/bin/pip install --no-cache-dir --constraint /usr/src/tenure/constraints.txt "/usr/src/tenure[${EXTRAS}]" \
    && ln -s /opt/tenure/bin/tenure /usr/local/bin/tenure

# A container's host name changes, and jobs are pinned to the machine's name.
ENV TENURE_HOME=/data/home TENURE_CACHE=/data/cache TENURE_MACHINE=container
USER tenure
WORKDIR /workspace
VOLUME ["/data", "/workspace"]
EXPOSE 8365
ENTRYPOINT ["tenure"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8365"]
