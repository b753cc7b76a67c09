# Scrapes a coordinator whose scenario has fleet.metrics_listen = "127.0.0.1:9464".
global:
  scrape_interval: 5s # A stall of a few seconds would fall between slower scrapes.
  evaluation_interval: 5s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: tipoc
    static_configs:
      - targets: ["127.0.0.1:9464"]
