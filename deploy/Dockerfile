# One image for the head, the workers and the service, as Ray needs the same Python on all of them.
# Build it from the repository's root: docker build -f deploy/Dockerfile -t tenfold:0.1.0 .
FROM python:3.14.8-slim-trixie

# tini reaps the processes that Ray orphans. KubeRay's probes call wget.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends tini wget \
    && rm -rf /var/lib/apt/lists/*

COPY . /source
RUN pip install --no-cache-dir --constraint /source/deploy/constraints.txt \
        "/source[delta,readstat,xgboost]" "ray[default]" \
    && install /source/deploy/serve-as-node /source/deploy/start-node /usr/local/bin/ \
    && rm -rf /source \
    && useradd --create-home --uid 1000 tenfold \
    && install -d -o tenfold -g tenfold /state /kernels

USER 1000
WORKDIR /home/tenfold
ENV TENFOLD_HOME=/state \
    NUMBA_CACHE_DIR=/kernels \
    RAY_AUTH_MODE=token \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/

# With this file in its home, a Ray head does not probe cloud metadata addresses.
# Kernels are compiled now, for this kind of CPU. Another kind compiles its own on first use.
RUN echo '{}' > ray_bootstrap_config.yaml \
    && python -c "from tenfold_workers.tasks.warmup import warm_up; \
[warm_up(name, n) for name in ('forest', 'boost', 'cart', 'knn', 'lasso') for n in (0, 2, 3)]"

EXPOSE 8410
ENTRYPOINT ["tini", "--"]
CMD ["tenfold", "serve", "--host", "0.0.0.0"]
