# Two images: `api` has no torch, and `worker` adds the networks. PyTorch's wheel brings its own CUDA libraries.
FROM python:3.14-slim-trixie AS api
ENV PIANOSCRIPT_DATA=/data PIANOSCRIPT_CHECKPOINTS=/checkpoints PIP_NO_CACHE_DIR=1 PYTHONUNBUFFERED=1
# The fonts are for titles with Chinese, Japanese, Korean or emoji.
RUN apt-get update && apt-get install -y --no-install-recommends fonts-noto-cjk fonts-noto-color-emoji \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --create-home --uid 10001 pianoscript && install -d -o pianoscript -m 700 /data /checkpoints
WORKDIR /app
COPY pyproject.toml constraints.txt README.md LICENSE CREDITS.md ./
COPY pipeline pipeline
COPY worker worker
COPY service service
RUN pip install --only-binary :all: -c constraints.txt .
USER 10001
EXPOSE 8000
CMD ["pianoscript", "serve", "--host", "0.0.0.0", "--no-worker"]

FROM api AS worker
USER 0
# docker-compose.cpu.yml sets this to the index of torch's CPU build.
ARG PIP_EXTRA_INDEX_URL
RUN pip install --only-binary :all: -c constraints.txt ".[listen]"
USER 10001
CMD ["pianoscript", "worker"]
