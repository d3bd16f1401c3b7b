# A whole stack for trying Waybill: POSTGRES_PASSWORD=... docker compose up
# Temporal here is its development server. For production, use a cluster or Temporal Cloud.

x-waybill: &waybill
  image: waybill
  # Only `migrate` builds the image, since builds that share a tag collide. The others wait for it.
  pull_policy: never
  environment:
    DATABASE_URL: postgres://postgres@postgres/postgres
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password}
    TEMPORAL_ADDRESS: temporal:7233
    WAYBILL_TEMPORAL_UI: http://localhost:8233
  configs:
    - { source: kinds, target: /var/lib/waybill/waybill.toml }
  volumes:
    - store:/var/lib/waybill

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password}
    volumes:
      - postgres:/var/lib/postgresql/data
    configs:
      - { source: tables, target: /docker-entrypoint-initdb.d/tables.sql }
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username postgres
      interval: 2s
      retries: 30

  temporal:
    image: temporalio/temporal
    # With fairness off, as it is by default, one owner's long tasks hold all others up. It orders within a partition.
    command: >-
      server start-dev --ip 0.0.0.0 --db-filename /home/temporal/temporal.db
      --dynamic-config-value matching.useNewMatcher=true
      --dynamic-config-value matching.enableFairness=true
      --dynamic-config-value matching.numTaskqueueReadPartitions=1
      --dynamic-config-value matching.numTaskqueueWritePartitions=1
    ports:
      - 127.0.0.1:8233:8233
    volumes:
      - temporal:/home/temporal
    healthcheck:
      test: temporal operator cluster health
      interval: 2s
      retries: 30

  migrate:
    <<: *waybill
    build: .
    command: migrate
    depends_on:
      postgres: { condition: service_healthy }
      temporal: { condition: service_healthy }

  worker:
    <<: *waybill
    command: worker --listen 0.0.0.0:9090
    restart: unless-stopped
    depends_on:
      migrate: { condition: service_completed_successfully }

  server:
    <<: *waybill
    command: serve --listen 0.0.0.0:8080
    restart: unless-stopped
    ports:
      - 127.0.0.1:8080:8080
    depends_on:
      migrate: { condition: service_completed_successfully }

configs:
  kinds:
    content: |
      [kinds.orders]
      table = "orders"
      only = ["order_no", "customer", "amount"]
      allow = ["*"]
  tables:
    content: |
      CREATE TABLE orders (order_no text PRIMARY KEY, customer text NOT NULL, amount numeric(12, 2));

volumes:
  postgres:
  temporal:
  store:
