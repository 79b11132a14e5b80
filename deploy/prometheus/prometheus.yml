global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: tenfold  # The alerts and the dashboard look for this name.
    static_configs:
      - targets: ["tenfold:9464"]
