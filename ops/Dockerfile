# From the repository's root: docker build -f ops/Dockerfile -t forewarn:local .
FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml README.md LICENSE* ./
COPY ops/constraints.txt ops/
COPY client client
COPY shared shared
COPY workers workers
RUN python -m venv /opt/forewarn \
 && /opt/forewarn/bin/pip install --no-cache-dir --constraint ops/constraints.txt ".[server]"

FROM python:3.11-slim
# A new volume takes the owner of the folder that it is mounted on.
RUN useradd --uid 10001 --no-create-home --home-dir /tmp forewarn \
 && install -d -o forewarn /var/cache/forewarn
COPY --from=build /opt/forewarn /opt/forewarn
ENV PATH=/opt/forewarn/bin:$PATH HF_HOME=/var/cache/forewarn PYTHONUNBUFFERED=1
# As a number, which Kubernetes needs in order to tell that it is not root.
USER 10001
WORKDIR /tmp
EXPOSE 8473 9473
CMD ["forewarn", "worker", "--wait"]
