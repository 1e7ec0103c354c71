# PostgreSQL and two nodes. See docs/operations.md.
x-node: &node
  build: .
  restart: unless-stopped
  stop_grace_period: 15s
  environment:
    ALOI_DATABASE: postgres://aloi:${POSTGRES_PASSWORD:?choose one, in letters and digits}@database/aloi
  volumes:
    - models:/data
  depends_on:
    database:
      condition: service_healthy

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: aloi
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username aloi
      interval: 2s
      retries: 30
  one:
    <<: *node
    ports:
      - 127.0.0.1:8080:8080
  two:
    <<: *node
    ports:
      - 127.0.0.1:8081:8080

volumes:
  database:
  models:
