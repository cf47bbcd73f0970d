# A scheduler and two workers on one machine, sharing the folder $DATA as /data:
#   export DATA=$PWD/data RUN_AS=$(id -u):$(id -g)
#   docker compose -f deploy/compose.yaml build
#   docker compose -f deploy/compose.yaml run --rm client run stars.csv -o out --scheduler scheduler:8786
#   docker compose -f deploy/compose.yaml down
# Whoever reaches a scheduler can run code on its workers, so its port is not published.
x-node: &node
  image: stellar-dask
  pull_policy: never  # The name is ours only on this machine.
  user: ${RUN_AS:-1000:1000}
  working_dir: /data
  volumes: ["${DATA:?Set DATA to the folder that holds your catalogue}:/data"]

services:
  scheduler:
    <<: *node
    # Only here: several builds of one tag at a time can fail.
    build: { context: .., dockerfile: deploy/Dockerfile }
    command: [dask, scheduler, --port=8786, "--dashboard-address=:8787"]
    ports: ["127.0.0.1:8787:8787"]
  worker:
    <<: *node
    command: [dask, worker, "scheduler:8786", --nthreads=1, --memory-limit=2GB]
    depends_on: [scheduler]
    deploy: { replicas: 2 }
  client:
    <<: *node
    entrypoint: [stellar-dask]
    command: [--help]
    depends_on: [scheduler, worker]
    profiles: [client]
