# docker compose up --detach --wait
# export MEMDB_URL=postgresql://agent:memdb@127.0.0.1:5432/memdb && memdb migrate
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
    healthcheck:
      # Over TCP, because the temporary server that sets up a new volume listens only on a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=agent, --dbname=memdb]
      interval: 2s
      timeout: 5s
      retries: 30

volumes:
  data:
