# Tenfold with its monitoring. `./dev up` makes the secrets and starts it.
name: tenfold

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  logging:
    driver: local  # It rotates.

services:
  tenfold:
    <<: *service
    image: tenfold:cpu
    build: ..
    environment:
      TENFOLD_TOKENS_FILE: /run/secrets/tokens
      # In place of TLS: only these containers and the host's loopback can reach it.
      TENFOLD_TRUSTED_NETWORK: "true"
      TENFOLD_MEMORY_LIMIT:
    secrets: [tokens]
    ports: ["127.0.0.1:50051:50051"]
    read_only: true
    tmpfs: [/tmp]
    stop_grace_period: 30s

  prometheus:
    <<: *service
    image: prom/prometheus:v3.16.0
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    <<: *service
    image: grafana/grafana:13.3.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana-password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/tenfold.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    secrets: [grafana-password]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]

secrets:
  tokens:
    file: ./secrets/tokens
  grafana-password:
    file: ./secrets/grafana-password

volumes:
  prometheus:
  grafana:
