# For a Prometheus on the network of docker-compose.yml.
global:
  scrape_interval: 15s
  evaluation_interval: 30s

rule_files: [alerts.yml]

scrape_configs:
  # Every worker gives the same answer here, so ask just one address.
  - job_name: forewarn-fleet
    metrics_path: /metrics/fleet
    honor_labels: true
    static_configs:
      - targets: ["scheduler:9473"]

  # A service's name resolves to each of its replicas.
  - job_name: forewarn-workers
    dns_sd_configs:
      - names: [worker, search, scheduler, web]
        type: A
        port: 9473
