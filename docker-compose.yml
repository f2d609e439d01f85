# Forewarn on one host. docs/deployment.md says how to start it.
name: forewarn

x-settings: &settings
  FOREWARN_URL: redis://:${REDIS_PASSWORD:?put it in .env; see docs/deployment.md}@redis:6379/0
  FOREWARN_DATABASE_URL: postgresql://forewarn:${POSTGRES_PASSWORD:?put it in .env; see docs/deployment.md}@postgres:5432/forewarn
  FOREWARN_HTTP_HOST: 0.0.0.0
  FOREWARN_HEALTH_PORT: "9473"
  FOREWARN_LOG_FORMAT: json

x-forewarn: &forewarn
  image: forewarn:local
  # It is built once, by `migrate`. A registry's image of that name would be a stranger's.
  pull_policy: never
  environment: *settings
  # Any other settings, as FOREWARN_* variables.
  env_file:
    - path: forewarn.env
      required: false
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-worker: &worker
  <<: *forewarn
  restart: unless-stopped
  # A worker takes up to 10 seconds to finish its batch.
  stop_grace_period: 20s
  depends_on:
    redis: {condition: service_healthy}
    migrate: {condition: service_completed_successfully}
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - |
        import http.client, os, sys
        worker = http.client.HTTPConnection("127.0.0.1", int(os.environ["FOREWARN_HEALTH_PORT"]))
        worker.request("GET", "/readyz")
        answer = worker.getresponse()
        print(answer.read().decode())
        sys.exit(answer.status != 200)
    interval: 10s
    timeout: 5s
    # The first start downloads the model.
    start_period: 5m

services:
  redis:
    image: redis:7.2
    command:
      - redis-server
      - --appendonly
      - "yes"
      - --maxmemory
      - ${REDIS_MAXMEMORY:-1gb}
      - --maxmemory-policy
      - noeviction
      - --requirepass
      - ${REDIS_PASSWORD:?put it in .env; see docs/deployment.md}
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?put it in .env; see docs/deployment.md}
    ports: ["${PUBLISH_ON:-127.0.0.1}:6379:6379"]
    volumes: ["redis:/data"]
    restart: unless-stopped
    healthcheck:
      # redis-cli exits with 0 even when the answer is an error, as it is while Redis loads.
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s
      start_period: 2m

  postgres:
    image: postgres:17
    # A worker opens up to 20 connections.
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: forewarn
      POSTGRES_DB: forewarn
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put it in .env; see docs/deployment.md}
    volumes: ["postgres:/var/lib/postgresql/data"]
    shm_size: 256mb
    restart: unless-stopped
    healthcheck:
      # Over TCP: while the image sets up a new database, a passing server answers on the socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, forewarn]
      interval: 5s
      start_period: 2m

  migrate:
    <<: *forewarn
    build: {context: ., dockerfile: ops/Dockerfile}
    pull_policy: build
    command: [forewarn, migrate]
    depends_on:
      postgres: {condition: service_healthy}

  worker:
    <<: *worker
    command: [forewarn, worker, --wait, --role, ingest, --role, fold, --role, embed]
    volumes: ["models:/var/cache/forewarn"]
    deploy: {replicas: 2}

  search:
    <<: *worker
    command: [forewarn, worker, --wait, --role, search]
    volumes: ["models:/var/cache/forewarn"]
    deploy: {replicas: 2}

  scheduler:
    <<: *worker
    command: [forewarn, worker, --wait, --role, jobs]

  web:
    <<: *worker
    command: [forewarn, worker, --wait, --role, web]
    ports: ["${PUBLISH_ON:-127.0.0.1}:8473:8473"]

volumes:
  redis:
  postgres:
  models:
