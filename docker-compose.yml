# Put POSTGRES_PASSWORD, and any DAYBRIEF_* settings, in a file named .env beside this one. See docs/operations.md.
# Daybrief's own passwords go in .env.secrets, where $, # and quotes mean nothing to Compose.
name: daybrief

x-daybrief: &daybrief
  build: .
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - { path: .env, required: false }
    - { path: .env.secrets, required: false, format: raw }
  environment: &environment
    DAYBRIEF_DATABASE_URL: postgresql://daybrief@postgres/daybrief
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?Put a POSTGRES_PASSWORD of your choice in .env}
    DAYBRIEF_REDIS_URL: redis://redis:6379/0
    DAYBRIEF_PUBLIC_URL: ${DAYBRIEF_PUBLIC_URL:-http://127.0.0.1:${WEB_PORT:-8000}}
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

x-checks: &checks
  interval: 60s
  timeout: 20s
  start_period: 60s

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    # A statement's values can hold a feed's password, so the log leaves them out.
    command: >-
      postgres -c default_toast_compression=lz4 -c random_page_cost=1.1
      -c log_min_error_statement=panic -c log_error_verbosity=terse
    environment:
      POSTGRES_USER: daybrief
      POSTGRES_PASSWORD: *password
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, daybrief]
      interval: 10s
      start_period: 60s

  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 10s

  crawler:
    <<: *daybrief
    command: [worker, crawler]
    healthcheck: { <<: *checks, test: [CMD, daybrief, healthcheck, crawler] }

  preprocess:
    <<: *daybrief
    command: [worker, preprocess]
    healthcheck: { <<: *checks, test: [CMD, daybrief, healthcheck, preprocess] }

  ir:
    <<: *daybrief
    command: [worker, ir]
    healthcheck: { <<: *checks, test: [CMD, daybrief, healthcheck, ir] }

  presentation:
    <<: *daybrief
    command: [worker, presentation]
    healthcheck: { <<: *checks, test: [CMD, daybrief, healthcheck, presentation] }

  scheduler:
    <<: *daybrief
    command: [scheduler]
    environment:
      <<: *environment
      DAYBRIEF_DISK_FOLDER: /database
    volumes: [database:/database:ro] # only to measure its free space
    healthcheck: { <<: *checks, test: [CMD, daybrief, healthcheck, scheduler] }

  web:
    <<: *daybrief
    command: [web, --host, 0.0.0.0]
    ports: ["${WEB_ADDRESS:-127.0.0.1}:${WEB_PORT:-8000}:8000"]
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/livez'); assert c.getresponse().status == 200"]

# A proxy on the host connects from the gateway, so that address is fixed, for DAYBRIEF_TRUSTED_PROXIES to name.
networks:
  default:
    ipam:
      config: [{ subnet: "${NETWORK:-172.29.71}.0/24", gateway: "${NETWORK:-172.29.71}.1" }]

volumes:
  database:
