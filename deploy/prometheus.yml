global:
  scrape_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: glasswood
    authorization:
      credentials_file: api-key
    # Each replica by its own address: through the proxy their counters would be mixed up.
    dns_sd_configs:
      - names: [glasswood]
        type: A
        port: 8000
