# Scrapes three nodes, with the directory from: dfnode certs issue prometheus --read nothing/
rule_files: [alerts.yml]

scrape_configs:
  # The rules take each job whose name contains "dfnode" for one cluster.
  - job_name: dfnode
    scrape_interval: 15s
    scheme: https
    tls_config:
      server_name: node.dfnode.internal
      ca_file: dfnode-tls/ca.crt
      cert_file: dfnode-tls/tls.crt
      key_file: dfnode-tls/tls.key
    static_configs:
      - targets: [n1.example.com:7403, n2.example.com:7403, n3.example.com:7403]
