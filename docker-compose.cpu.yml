# Runs the worker without a GPU: docker compose -f docker-compose.yml -f docker-compose.cpu.yml up -d
services:
  worker:
    build: &cpu-build
      args: {PIP_EXTRA_INDEX_URL: "https://download.pytorch.org/whl/cpu"}
    deploy: !reset {}
  weights:
    build: *cpu-build
