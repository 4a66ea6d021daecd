# Adds PostgreSQL to compose.yaml. Set POSTGRES_PASSWORD to letters and digits, as it goes into a URL.
x-server: &server
  environment:
    DRAGOMAN_DATABASE: postgresql://dragoman:${POSTGRES_PASSWORD:?}@postgres/dragoman
  depends_on:
    postgres: { condition: service_healthy }

services:
  dragoman: *server
  dragoman-gpu: *server

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: dragoman
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck: { test: [CMD, pg_isready, -h, 127.0.0.1, -U, dragoman], interval: 2s, retries: 30 }
    restart: unless-stopped

volumes:
  postgres:
