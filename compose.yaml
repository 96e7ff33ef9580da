# docs/operators/operating.md says how to make the files in ./secrets.
name: pratique

x-pratique: &pratique
  build: .
  environment:
    PRATIQUE_URL: ${PRATIQUE_URL:?Set it to the address that people will open}
    PRATIQUE_SECRET_KEY_FILE: /run/secrets/secret_key
    DATABASE_URL_FILE: /run/secrets/database_url
    REDIS_URL_FILE: /run/secrets/redis_url
  secrets: [secret_key, database_url, redis_url]
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }
  read_only: true
  tmpfs: ["/tmp", "/var/lib/pratique:uid=10001,gid=10001,mode=0700"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true
  restart: unless-stopped
  stop_grace_period: 1m # a send that is cut off becomes `unknown`

services:
  web:
    <<: *pratique
    command: ["serve", "--host", "0.0.0.0", "--port", "8000", "--workers", "2", "--no-worker"]
    ports: ["127.0.0.1:8000:8000"] # for the TLS proxy on this host

  worker:
    <<: *pratique
    command: ["worker"]
    healthcheck:
      test: ["CMD-SHELL", "find /var/lib/pratique/heartbeat -mmin -2 | grep -q ."]
      interval: 30s
      start_period: 2m

  postgres:
    image: postgres:17
    user: postgres
    environment:
      POSTGRES_USER: pratique
      POSTGRES_DB: pratique
      POSTGRES_PASSWORD_FILE: /run/secrets/postgres_password
    secrets: [postgres_password]
    volumes: ["postgres:/var/lib/postgresql/data"]
    shm_size: 256mb
    healthcheck:
      # Over TCP: the server that sets up a new volume listens only on its socket.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "pratique"]
      interval: 5s
      start_period: 1m
    restart: unless-stopped

  redis:
    image: redis:7
    user: redis
    command: ["redis-server", "/run/secrets/redis_conf", "--save", ""] # its messages only wake workers
    secrets: [redis_conf, redis_url]
    healthcheck:
      test: ["CMD-SHELL", "redis-cli -u \"$$(cat /run/secrets/redis_url)\" ping | grep -q PONG"]
      interval: 5s
    restart: unless-stopped

secrets:
  secret_key: { file: ./secrets/secret_key }
  postgres_password: { file: ./secrets/postgres_password }
  database_url: { file: ./secrets/database_url }
  redis_conf: { file: ./secrets/redis_conf }
  redis_url: { file: ./secrets/redis_url }

volumes:
  postgres:
