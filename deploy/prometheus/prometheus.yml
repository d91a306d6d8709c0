global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # One target, the load balancer. Every gateway reports the whole cluster, so scraping each of
  # them would count everything several times.
  - job_name: manyhop
    authorization: {credentials_file: /keys/prometheus}
    static_configs:
      - targets: ["nginx:8080"]
