# TiDB, MinIO, two workers and the stages, on one machine. It publishes no port.
# Fill in a copy of env.example named .env, then, in this folder: docker compose up --build run
name: tipoc

x-tipoc: &tipoc
  image: tipoc:0.3.0
  pull_policy: never  # "ready" builds it. Several builds of one tag would collide.
  init: true

x-stage: &stage
  <<: *tipoc
  environment:
    TIPOC_FLEET_KEY: ${TIPOC_FLEET_KEY:?put it in .env}
    AWS_ACCESS_KEY_ID: tipoc
    AWS_SECRET_ACCESS_KEY: ${MINIO_ROOT_PASSWORD:?put it in .env}
  networks:
    default:
      aliases: [coordinator]  # Only one stage runs at a time.
  stop_grace_period: 60s
  volumes:
    - ./scenario.toml:/tipoc/scenario.toml:ro
    - evidence:/tipoc/runs

services:
  pd:
    image: pingcap/pd:${TIDB_VERSION:-v8.5.6}
    command:
      - --name=pd
      - --data-dir=/data
      - --client-urls=http://0.0.0.0:2379
      - --advertise-client-urls=http://pd:2379
      - --peer-urls=http://0.0.0.0:2380
      - --advertise-peer-urls=http://pd:2380
    volumes: [pd:/data]

  tikv:
    image: pingcap/tikv:${TIDB_VERSION:-v8.5.6}
    command:
      - --data-dir=/data
      - --addr=0.0.0.0:20160
      - --advertise-addr=tikv:20160
      - --status-addr=0.0.0.0:20180
      - --advertise-status-addr=tikv:20180
      - --pd=pd:2379
    depends_on: [pd]
    restart: on-failure
    ulimits: {nofile: 1000000}
    volumes: [tikv:/data]

  tidb:
    image: pingcap/tidb:${TIDB_VERSION:-v8.5.6}
    command: [--store=tikv, --path=pd:2379, --advertise-address=tidb]
    depends_on: [tikv]
    restart: on-failure

  minio:
    build: {context: ., dockerfile: minio.Dockerfile}
    # On a single drive, a folder is a bucket.
    entrypoint: [sh, -c, mkdir -p data/tipoc && exec minio server data --address :9000]
    working_dir: /minio
    environment:
      MINIO_ROOT_USER: tipoc
      MINIO_ROOT_PASSWORD: ${MINIO_ROOT_PASSWORD:?put it in .env}
    volumes: [minio:/minio/data]

  ready:
    <<: *tipoc
    build: {context: ../.., dockerfile: deploy/Dockerfile}
    command:
      - timeout
      - "300"
      - bash
      - -c
      - until (true </dev/tcp/tidb/4000 </dev/tcp/minio/9000) 2>/dev/null; do sleep 1; done
    depends_on: [tidb, minio]

  worker:
    <<: *tipoc
    command: [tipoc-worker, --coordinator, "tcp://coordinator:7400", --processes, "1"]
    environment:
      TIPOC_FLEET_KEY: ${TIPOC_FLEET_KEY:?put it in .env}
    deploy: {replicas: 2}  # Keep fleet.expect_workers in scenario.toml the same.
    stop_grace_period: 30s

  init:
    <<: *stage
    command: [tipoc, init, scenario.toml]
    depends_on:
      ready: {condition: service_completed_successfully}

  prepare:
    <<: *stage
    command: [tipoc, prepare, scenario.toml]
    depends_on:
      init: {condition: service_completed_successfully}
      worker: {condition: service_started}

  run:
    <<: *stage
    command: [tipoc, run, scenario.toml]
    depends_on:
      prepare: {condition: service_completed_successfully}

  cleanup:
    <<: *stage
    command: [tipoc, cleanup, scenario.toml]
    profiles: [cleanup]  # It runs only when named.

volumes:
  evidence:
  minio:
  pd:
  tikv:
