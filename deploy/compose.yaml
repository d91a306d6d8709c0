# POSTGRES_PASSWORD=... GRAFANA_PASSWORD=... docker compose -f deploy/compose.yaml up -d
name: manyhop

x-manyhop: &manyhop
  image: manyhop:cpu
  build: {context: .., dockerfile: deploy/Dockerfile.cpu}
  init: true
  environment:
    MANYHOP_STORE__URL: postgresql://manyhop@postgres/manyhop
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: manyhop
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, manyhop]
      interval: 2s
      retries: 30

  # Prometheus needs a key, and with no key at all the server would refuse to listen outside loopback.
  first-key:
    <<: *manyhop
    command: [sh, -c, "test -s /keys/prometheus || manyhop keys create prometheus > /keys/prometheus"]
    volumes: [keys:/keys]
    healthcheck: {disable: true}
    depends_on:
      postgres: {condition: service_healthy}

  manyhop:
    <<: *manyhop
    restart: unless-stopped
    shm_size: 1gb
    stop_grace_period: 90s  # Longer than server.drain_s.
    volumes: [data:/data, models:/models]
    depends_on:
      first-key: {condition: service_completed_successfully}

  nginx:
    image: nginx:1.28
    restart: unless-stopped
    ports: ["${LISTEN:-127.0.0.1:8000}:8080"]
    volumes: [./nginx.conf:/etc/nginx/nginx.conf:ro]
    depends_on:
      manyhop: {condition: service_healthy, restart: true}

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    volumes: [./prometheus:/etc/prometheus:ro, keys:/keys:ro, prometheus:/prometheus]
    depends_on:
      first-key: {condition: service_completed_successfully}

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for Grafana}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/manyhop.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/manyhop.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/manyhop.json:ro
    depends_on: [prometheus]

volumes: {postgres: {}, data: {}, models: {}, keys: {}, prometheus: {}}
