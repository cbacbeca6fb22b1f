# A cluster is the targets of one job, in one namespace if there is that label.
groups:
  - name: dfnode
    rules:
      - alert: DfnodeNoLeader
        # The second part covers a cluster of which no node answers.
        expr: >-
          max by (namespace, job) (dfnode_is_leader) == 0
          or max by (namespace, job) (up{job=~".*dfnode.*"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has no leader, so every call waits. Bring back a majority of its nodes."

      - alert: DfnodeNodeDown
        expr: up{job=~".*dfnode.*"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped. Check that it runs, and the scraper's credentials."

      - alert: DfnodePeerUnreachable
        # Unlike a target, a member does not vanish with its pod.
        expr: min by (namespace, job, peer) (dfnode_peer_up) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The leader of {{ $labels.job }} cannot reach {{ $labels.peer }}. Restart, replace or remove it."

      - alert: DfnodePeerLagging
        expr: max by (namespace, job, peer) (dfnode_peer_lag_entries and dfnode_peer_up == 1) > 5000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.peer }} does not keep up with the leader of {{ $labels.job }}. Check its disk and network."

      - alert: DfnodeAlarm
        expr: dfnode_alarm == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has the alarm {{ $labels.alarm }}. See Alarms in docs/operations.md."

      - alert: DfnodeFrequentElections
        # A rolling restart of five nodes may move the lead five times.
        expr: max by (namespace, job) (increase(dfnode_leader_changes_total[15m])) > 6
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} keeps changing its leader. Check disks, CPU limits and --election-timeout."

      - alert: DfnodeSlowDisk
        expr: histogram_quantile(0.99, rate(dfnode_disk_sync_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} takes over 250 ms for one sync in a hundred. Give it a faster disk."

      - alert: DfnodeNearLimit
        expr: >-
          max by (namespace, job, limit) (
            label_replace(dfnode_state_bytes / dfnode_max_state_bytes, "limit", "state-bytes", "", "")
            or label_replace(dfnode_objects / dfnode_max_objects, "limit", "objects", "", "")
            or label_replace(dfnode_callers / dfnode_max_callers, "limit", "callers", "", "")
            or label_replace(dfnode_waits / dfnode_max_waits, "limit", "waits", "", "")
          ) > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} uses over 80% of its limit on {{ $labels.limit }}. See dfnode limits."

      - alert: DfnodeRefusingCalls
        expr: sum by (namespace, job) (rate(dfnode_overload_refusals_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} keeps refusing calls with RESOURCE_EXHAUSTED. See docs/limits.md."

      - alert: DfnodeCertificateExpiring
        expr: dfnode_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} ends within 30 days. Run dfnode certs renew."

      - alert: DfnodeCertificateExpiring
        expr: dfnode_certificate_expiry_timestamp_seconds - time() < 3 * 86400
        labels: {severity: critical}
        annotations:
          summary: "The certificate of {{ $labels.instance }} ends within 3 days. Run dfnode certs renew."
