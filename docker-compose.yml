# Errandry on one Docker host. docs/running.md says which variables to put in .env; none has a default.
name: errandry

x-stores: &stores
  ERRANDRY_DATABASE_URL: postgresql://errandry:${POSTGRES_PASSWORD:?generate one with openssl rand -hex 24}@postgres:5432/errandry
  ERRANDRY_REDIS_URL: redis://:${REDIS_PASSWORD:?generate one with openssl rand -hex 24}@redis:6379/0

# The roles get all of .env, since errandry.toml may name any variable. These take its place.
x-settings: &settings
  <<: *stores
  ERRANDRY_LLM_BASE_URL: ${ERRANDRY_LLM_BASE_URL:-}
  ERRANDRY_LLM_MODEL: ${ERRANDRY_LLM_MODEL:-}
  ERRANDRY_LLM_STRATEGY: ${ERRANDRY_LLM_STRATEGY:-}
  ERRANDRY_URL: ${ERRANDRY_URL:-http://127.0.0.1:8400} # Consent links use it unless public_url is set.
  ERRANDRY_PUBLIC_URL: ${ERRANDRY_PUBLIC_URL:-}
  # Paths of the host mean nothing in a container.
  ERRANDRY_TASKS_DIR: /tasks
  ERRANDRY_CONFIG: ${ERRANDRY_CONFIG:+/etc/errandry.toml}
  ERRANDRY_HOME: ""
  ERRANDRY_CACHE_DIR: ""
  # Each of these goes only to the services that set it again.
  POSTGRES_PASSWORD: ""
  REDIS_PASSWORD: ""
  ERRANDRY_API_KEY: ""
  ERRANDRY_METRICS_KEY: ""
  ERRANDRY_FLOWER_PASSWORD: ""
  ERRANDRY_LLM_API_KEY: ""
  ERRANDRY_EMBEDDINGS__API_KEY: ""
  ERRANDRY_TRANSCRIPTION__API_KEY: ""

x-embeddings: &embeddings
  ERRANDRY_EMBEDDINGS__BASE_URL: ${ERRANDRY_EMBEDDINGS__BASE_URL:-}
  ERRANDRY_EMBEDDINGS__MODEL: ${ERRANDRY_EMBEDDINGS__MODEL:-}
  ERRANDRY_EMBEDDINGS__API_KEY: ${ERRANDRY_EMBEDDINGS__API_KEY:-}

x-role: &role
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 35s # Longer than workers.drain_s.
  env_file:
    - {path: .env, required: false}
  environment: *settings
  volumes:
    - ${ERRANDRY_TASKS_DIR:?name your tasks folder, such as ./tasks}:/tasks:ro
    - type: bind
      source: ${ERRANDRY_CONFIG:-/dev/null}
      target: /etc/errandry.toml
      read_only: true
      bind: {create_host_path: false}
  extra_hosts:
    - host.docker.internal:host-gateway
  logging:
    driver: local # It rotates.
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-checks: &checks
  interval: 30s
  timeout: 15s
  start_period: 60s

services:
  postgres:
    image: ${PGVECTOR_IMAGE:-postgres:17-alpine}
    restart: unless-stopped
    command:
      - postgres
      - --max_connections=300
      - --jit=off
      - --log_min_error_statement=panic # Statements and rows hold users' text.
      - --log_error_verbosity=terse
    shm_size: 256mb
    environment:
      POSTGRES_USER: errandry
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?generate one with openssl rand -hex 24}
    volumes:
      # pgvector's image sorts text by glibc, and Alpine by musl. Neither may open indexes that the other made.
      - postgres${PGVECTOR_IMAGE:+-pgvector}:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which the image's short-lived set-up server does not answer.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, errandry]
      interval: 3s
      retries: 20

  redis:
    image: valkey/valkey:8-alpine
    restart: unless-stopped
    user: valkey
    # It saves nothing, as Postgres is the source of truth. The password is on standard input, not a command line.
    command:
      - sh
      - -c
      - |
        exec valkey-server - <<END
        requirepass $$REDISCLI_AUTH
        save ""
        END
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?generate one with openssl rand -hex 24}
    healthcheck:
      test: [CMD-SHELL, valkey-cli ping | grep -q PONG]
      interval: 3s
      retries: 20

  migrate:
    build: .
    command: [migrate]
    environment: *stores
    depends_on:
      postgres: {condition: service_healthy}

  gateway:
    <<: *role
    command: [gateway, --host, 0.0.0.0, --port, "8400"]
    environment:
      <<: [*embeddings, *settings]
      ERRANDRY_API_KEY: ${ERRANDRY_API_KEY:?generate one with openssl rand -hex 24}
      ERRANDRY_METRICS_KEY: ${ERRANDRY_METRICS_KEY:-}
      ERRANDRY_FLOWER_URL: ${ERRANDRY_FLOWER_URL:-http://127.0.0.1:5555}
    ports:
      - 127.0.0.1:8400:8400
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8400/readyz', timeout=5)"]

  llm:
    <<: *role
    command: [worker, llm]
    healthcheck:
      <<: *checks
      test: [CMD, python, -m, errandry_services.launcher.health, llm]
    environment:
      <<: [*embeddings, *settings]
      ERRANDRY_LLM_API_KEY: ${ERRANDRY_LLM_API_KEY:-}

  parser:
    <<: *role
    command: [worker, parser]
    healthcheck:
      <<: *checks
      test: [CMD, python, -m, errandry_services.launcher.health, parser]

  tools:
    <<: *role
    command: [worker, tools]
    env_file:
      - {path: .env, required: false}
      - {path: tools.env, required: false} # No other role gets the tools' secrets.
    healthcheck:
      <<: *checks
      test: [CMD, python, -m, errandry_services.launcher.health, tools]

  files:
    <<: *role
    command: [worker, files]
    healthcheck:
      <<: *checks
      test: [CMD, python, -m, errandry_services.launcher.health, files]
    environment:
      <<: [*embeddings, *settings]
      ERRANDRY_TRANSCRIPTION__BASE_URL: ${ERRANDRY_TRANSCRIPTION__BASE_URL:-}
      ERRANDRY_TRANSCRIPTION__MODEL: ${ERRANDRY_TRANSCRIPTION__MODEL:-}
      ERRANDRY_TRANSCRIPTION__API_KEY: ${ERRANDRY_TRANSCRIPTION__API_KEY:-}

  upkeep:
    <<: *role
    command: [worker, upkeep]
    healthcheck:
      <<: *checks
      test: [CMD, python, -m, errandry_services.launcher.health, upkeep]

  flower:
    <<: *role
    command: [flower, --host, 0.0.0.0, --port, "5555"]
    environment:
      <<: *stores
      ERRANDRY_FLOWER_PASSWORD: ${ERRANDRY_FLOWER_PASSWORD:?generate one with openssl rand -hex 24}
    env_file: []
    volumes: []
    ports:
      - 127.0.0.1:5555:5555
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:5555/healthcheck', timeout=5)"]

volumes:
  postgres:
  postgres-pgvector:
