# Each case lists all that fires, and has series just short of each rule beside those that trip it.
rule_files: [../../prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: leaders and targets
    interval: 1m
    input_series:
      - {series: 'dfnode_is_leader{job="dfnode", instance="n1"}', values: 1 1 0 1x20}
      - {series: 'dfnode_is_leader{job="dfnode", instance="n2"}', values: 0x22}
      - {series: 'up{job="dfnode", instance="n1"}', values: 1x22}
      - {series: 'up{job="dfnode", instance="n2"}', values: 0 0 0 1x20}
      - {series: 'dfnode_is_leader{job="dfnode", namespace="split", instance="n1"}', values: 0x22}
      - {series: 'up{job="dfnode-gone", instance="n1"}', values: 0x22}
      - {series: 'up{job="other", instance="n1"}', values: 0x22}
    promql_expr_test:
      - expr: count by (alertname, job, namespace) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="DfnodeNoLeader", job="dfnode", namespace="split"}', value: 1}
          - {labels: '{alertname="DfnodeNoLeader", job="dfnode-gone"}', value: 1}
      - expr: count by (alertname, job) (ALERTS{alertstate="firing", severity="warning"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="DfnodeNodeDown", job="dfnode-gone"}', value: 1}

  - name: peers, across a change of leader
    interval: 1m
    input_series:
      - {series: 'dfnode_peer_up{job="dfnode", instance="n1", peer="down"}', values: 0x8 stale}
      - {series: 'dfnode_peer_up{job="dfnode", instance="n2", peer="down"}', values: _x9 0x10}
      - {series: 'dfnode_peer_lag_entries{job="dfnode", instance="n2", peer="down"}', values: 9000x20}
      - {series: 'dfnode_peer_up{job="dfnode", instance="n2", peer="slow"}', values: 1x20}
      - {series: 'dfnode_peer_lag_entries{job="dfnode", instance="n2", peer="slow"}', values: 9000x20}
      - {series: 'dfnode_peer_up{job="dfnode", instance="n2", peer="well"}', values: 1x20}
      - {series: 'dfnode_peer_lag_entries{job="dfnode", instance="n2", peer="well"}', values: 4000x20}
    promql_expr_test:
      - expr: count by (alertname, peer) (ALERTS{alertstate="firing"})
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="DfnodePeerUnreachable", peer="down"}', value: 1}
          - {labels: '{alertname="DfnodePeerLagging", peer="slow"}', value: 1}

  - name: disks, elections and load
    interval: 1m
    input_series:
      - {series: 'dfnode_alarm{job="bad", alarm="diverged"}', values: 1x20}
      - {series: 'dfnode_alarm{job="good", alarm="diverged"}', values: 0x20}
      - {series: 'dfnode_leader_changes_total{job="bad"}', values: 0+1x20}
      - {series: 'dfnode_leader_changes_total{job="good"}', values: 1x5 2 3 4 5 6x10}
      - {series: 'dfnode_disk_sync_seconds_bucket{job="bad", le="0.1"}', values: 0+90x20}
      - {series: 'dfnode_disk_sync_seconds_bucket{job="bad", le="1"}', values: 0+100x20}
      - {series: 'dfnode_disk_sync_seconds_bucket{job="bad", le="+Inf"}', values: 0+100x20}
      - {series: 'dfnode_disk_sync_seconds_bucket{job="good", le="0.1"}', values: 0+995x20}
      - {series: 'dfnode_disk_sync_seconds_bucket{job="good", le="1"}', values: 0+1000x20}
      - {series: 'dfnode_disk_sync_seconds_bucket{job="good", le="+Inf"}', values: 0+1000x20}
      - {series: 'dfnode_overload_refusals_total{job="bad"}', values: 0+5x20}
      - {series: 'dfnode_overload_refusals_total{job="good"}', values: 0x12 500x8}
    promql_expr_test:
      - expr: count by (alertname, job) (ALERTS{alertstate="firing"})
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="DfnodeAlarm", job="bad"}', value: 1}
          - {labels: '{alertname="DfnodeFrequentElections", job="bad"}', value: 1}
          - {labels: '{alertname="DfnodeSlowDisk", job="bad"}', value: 1}
          - {labels: '{alertname="DfnodeRefusingCalls", job="bad"}', value: 1}

  - name: limits
    interval: 1m
    input_series:
      - {series: 'dfnode_state_bytes{job="dfnode"}', values: 81x12}
      - {series: 'dfnode_max_state_bytes{job="dfnode"}', values: 100x12}
      - {series: 'dfnode_objects{job="dfnode"}', values: 79x12}
      - {series: 'dfnode_max_objects{job="dfnode"}', values: 100x12}
      - {series: 'dfnode_callers{job="dfnode"}', values: 9x12}
      - {series: 'dfnode_max_callers{job="dfnode"}', values: 10x12}
      - {series: 'dfnode_waits{job="dfnode"}', values: 5x12}
      - {series: 'dfnode_max_waits{job="dfnode"}', values: 5x12}
    promql_expr_test:
      - expr: count by (alertname, limit) (ALERTS{alertstate="firing"})
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="DfnodeNearLimit", limit="state-bytes"}', value: 1}
          - {labels: '{alertname="DfnodeNearLimit", limit="callers"}', value: 1}
          - {labels: '{alertname="DfnodeNearLimit", limit="waits"}', value: 1}

  - name: certificates that end in 2, 29 and 31 days
    interval: 1m
    input_series:
      - {series: 'dfnode_certificate_expiry_timestamp_seconds{instance="n1"}', values: 172800x2}
      - {series: 'dfnode_certificate_expiry_timestamp_seconds{instance="n2"}', values: 2505600x2}
      - {series: 'dfnode_certificate_expiry_timestamp_seconds{instance="n3"}', values: 2678400x2}
    promql_expr_test:
      - expr: count by (alertname, instance, severity) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="DfnodeCertificateExpiring", instance="n1", severity="critical"}', value: 1}
          - {labels: '{alertname="DfnodeCertificateExpiring", instance="n1", severity="warning"}', value: 1}
          - {labels: '{alertname="DfnodeCertificateExpiring", instance="n2", severity="warning"}', value: 1}
