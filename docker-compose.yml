# docker compose up --detach --wait
# export MEMDB_URL=postgresql://agent:memdb@127.0.0.1:5432/memdb && memdb migrate
#
# With `memdb web` on port 8765, and `memdb learn`, which needs MEMDB_LLM_MODEL and an endpoint:
# docker compose up --detach --wait web learn
# docker compose exec web memdb token create
#
# Or a Citus cluster of a coordinator and two workers:
# docker compose up --detach --wait coordinator
# export MEMDB_URL=postgresql://agent:memdb@127.0.0.1:5433/memdb && memdb migrate && memdb distribute
x-citus-node: &citus-node
  profiles: [citus]
  build:
    # Citus's image has no pgvector.
    dockerfile_inline: |
      FROM citusdata/citus:14.0.0-pg17
      RUN apt-get update && apt-get install -y postgresql-17-pgvector && rm -rf /var/lib/apt/lists/*
  restart: unless-stopped
  environment:
    POSTGRES_USER: agent
    POSTGRES_PASSWORD: ${MEMDB_PASSWORD:-memdb}
    POSTGRES_DB: memdb
    # With this one, the nodes log in to each other.
    PGPASSWORD: ${MEMDB_PASSWORD:-memdb}
  # Shards move by logical replication.
  command: postgres -c wal_level=logical -c jit=off -c random_page_cost=1.1 -c work_mem=32MB -c maintenance_work_mem=256MB
  shm_size: 1g
  healthcheck: &healthcheck
    # Over TCP, because the temporary server that sets up a new volume listens only on a socket.
    test: [CMD, pg_isready, --host=127.0.0.1, --username=agent, --dbname=memdb]
    interval: 2s
    timeout: 5s
    retries: 30

x-memdb: &memdb
  build: .
  init: true
  restart: unless-stopped
  environment:
    MEMDB_URL: postgresql://agent@postgres:5432/memdb
    # Apart from the URL, in which some characters would need escaping.
    PGPASSWORD: ${MEMDB_PASSWORD:-memdb}
    # These are passed on only if they are set.
    MEMDB_LLM_MODEL:
    OPENAI_API_KEY:
    OPENAI_BASE_URL:
    TZ:
  volumes:
    # The embedding model is downloaded once.
    - models:/home/memdb/.cache
  depends_on:
    migrate: {condition: service_completed_successfully}

services:
  postgres:
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    environment:
      # Not memdb: search_path starts with the role's name, so the role's own tables would land in memdb's schema.
      POSTGRES_USER: agent
      POSTGRES_PASSWORD: ${MEMDB_PASSWORD:-memdb}
      POSTGRES_DB: memdb
    command: postgres -c jit=off -c random_page_cost=1.1 -c work_mem=32MB -c maintenance_work_mem=256MB
    ports:
      - 127.0.0.1:${MEMDB_PORT:-5432}:5432
    volumes:
      # From version 18 on, the image keeps its data in 18/docker under this folder, not in data/.
      - data:/var/lib/postgresql
    # A parallel HNSW build needs maintenance_work_mem of shared memory, and Docker's default is 64 MB.
    shm_size: 1g
    healthcheck: *healthcheck

  migrate:
    <<: *memdb
    profiles: [web, learn]
    command: [migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}
  web:
    <<: *memdb
    profiles: [web]
    command: [web, --host, 0.0.0.0]
    ports:
      - 127.0.0.1:${MEMDB_WEB_PORT:-8765}:8765
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8765/healthz')"]
      interval: 5s
      timeout: 10s
      retries: 12
  learn:
    <<: *memdb
    profiles: [learn]
    command: [learn, --watch]

  coordinator:
    <<: *citus-node
    ports:
      - 127.0.0.1:${MEMDB_CITUS_PORT:-5433}:5432
    volumes:
      - coordinator:/var/lib/postgresql/data
    configs:
      - source: add-workers
        target: /docker-entrypoint-initdb.d/100-add-workers.sql
    depends_on:
      worker-1: {condition: service_healthy}
      worker-2: {condition: service_healthy}
  worker-1:
    <<: *citus-node
    volumes:
      - worker-1:/var/lib/postgresql/data
  worker-2:
    <<: *citus-node
    volumes:
      - worker-2:/var/lib/postgresql/data

configs:
  add-workers:
    content: |
      SELECT citus_set_coordinator_host('coordinator', 5432);
      SELECT citus_add_node('worker-1', 5432);
      SELECT citus_add_node('worker-2', 5432);

volumes:
  data:
  models:
  coordinator:
  worker-1:
  worker-2:
