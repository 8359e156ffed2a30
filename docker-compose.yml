# With an NVIDIA GPU:  docker compose up -d
# Without one:         docker compose -f docker-compose.yml -f docker-compose.cpu.yml up -d
name: pianoscript

x-service: &service
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-settings: &settings
  PIANOSCRIPT_BROKER_URL: redis://redis:6379/0
  PIANOSCRIPT_RETENTION_DAYS: ${PIANOSCRIPT_RETENTION_DAYS:-}

services:
  api:
    <<: *service
    build: {context: ., target: api}
    command: [pianoscript, serve, --host, 0.0.0.0, --no-worker]
    environment:
      <<: *settings
      PIANOSCRIPT_API_KEY: ${PIANOSCRIPT_API_KEY:-}
      PIANOSCRIPT_MAX_UPLOAD: ${PIANOSCRIPT_MAX_UPLOAD:-}
      PIANOSCRIPT_MAX_QUEUE: ${PIANOSCRIPT_MAX_QUEUE:-}
    ports: ["${PIANOSCRIPT_BIND:-127.0.0.1}:${PIANOSCRIPT_PORT:-8000}:8000"]
    networks: [outer, inner]
    volumes: [data:/data]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/v1/health')"]
      interval: 15s
      start_period: 30s

  worker:
    <<: *service
    build: {context: ., target: worker}
    command: [pianoscript, worker]
    environment: *settings
    networks: [inner]
    volumes: [data:/data, checkpoints:/checkpoints]
    depends_on:
      redis: {condition: service_healthy}
      weights: {condition: service_completed_successfully}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]
    healthcheck:
      test: [CMD, pianoscript, worker, --check]
      interval: 30s
      start_period: 2m

  weights:
    <<: *service
    restart: "no"
    build: {context: ., target: worker}
    command:
      - sh
      - -c
      - pianoscript models pull --if-missing || echo "Some weights are missing or failed. The worker's log says which models it has."
    environment:
      PIANOSCRIPT_MIRROR: ${PIANOSCRIPT_MIRROR:-}
    networks: [outer]
    volumes: [checkpoints:/checkpoints]

  redis:
    <<: *service
    image: redis:8-alpine
    user: redis
    # Nothing is saved: the job table is the record, and messages may be lost.
    command: [redis-server, --save, "", --appendonly, "no"]
    networks: [inner]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

networks:
  outer:
  inner: {internal: true}

volumes:
  data:
  checkpoints:
