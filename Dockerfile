# docker build --tag memdb .
# docker run --publish 127.0.0.1:8765:8765 --env MEMDB_URL=postgresql://... memdb
FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/memdb && /opt/memdb/bin/pip install --no-cache-dir --constraint constraints-dev.txt ".[web,openai]"

FROM python:3.11-slim
COPY --from=build /opt/memdb /opt/memdb
# The folder exists already so that a volume which is mounted there belongs to this user.
RUN useradd --create-home --uid 10001 memdb && install --directory --owner memdb /home/memdb/.cache
USER 10001
# Without MEMDB_URL, an embedded server would keep the memory in the container, and lose it with that.
ENV PATH=/opt/memdb/bin:$PATH MEMDB_EMBEDDED=0 PYTHONUNBUFFERED=1
EXPOSE 8765
ENTRYPOINT ["memdb"]
CMD ["web", "--host", "0.0.0.0"]
