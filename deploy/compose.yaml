# A head, any number of workers, and the service. See docs/cluster.md.
name: tenfold

x-node: &node
  image: tenfold:0.1.0
  pull_policy: never
  restart: unless-stopped
  # Ray's object store is sized to this. Data beyond it goes to disk.
  shm_size: ${TENFOLD_SHM:-4gb}
  environment: &ray-token
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set it to a long random text}
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  head:
    <<: *node
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: [start-node, --head, --port=6379, --num-cpus=0, --include-dashboard=false]
    healthcheck:
      test: [CMD, ray, health-check, "--address=head:6379"]
      interval: 10s
      timeout: 10s
      start_period: 60s

  worker:
    <<: *node
    command: [start-node, "--address=head:6379"]
    cpus: ${TENFOLD_WORKER_CPUS:-2}
    mem_limit: ${TENFOLD_WORKER_MEMORY:-8gb}
    volumes: ["kernels:/kernels"]
    deploy:
      replicas: 2
    depends_on:
      head: { condition: service_healthy }

  service:
    <<: *node
    command: [serve-as-node, "head:6379", --host, 0.0.0.0]
    environment:
      <<: *ray-token
      TENFOLD_TOKEN: ${TENFOLD_TOKEN:?set it to a long random text}
    ports: ["127.0.0.1:8410:8410"]
    volumes: ["state:/state"]
    stop_grace_period: 40s
    healthcheck:
      test: [CMD, wget, --quiet, --output-document=-, "http://127.0.0.1:8410/health"]
      interval: 10s
    depends_on:
      head: { condition: service_healthy }

volumes:
  state:
  kernels:
