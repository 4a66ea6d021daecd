global:
  scrape_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: dragoman
    static_configs:
      - targets: ["dragoman:8000"]
