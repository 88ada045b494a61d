# Prometheus rules. The first expects the scrape jobs' names to start with "cassbridge".
groups:
  - name: cassbridge
    rules:
      - alert: CassbridgeDown
        expr: up{job=~"cassbridge.*"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer. Reads do without it while their consistency level allows."
      - alert: CassbridgePinsAFullDisk
        expr: cassbridge_sidecar_disk_free_bytes < 2 * cassbridge_sidecar_disk_floor_bytes and on (instance) sum by (instance) (cassbridge_sidecar_pinned_bytes) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.folder }} on {{ $labels.instance }} nears its floor. `cassbridge jobs` shows what jobs keep."
      - alert: CassbridgeReleasedASnapshotForDisk
        expr: increase(cassbridge_sidecar_snapshots_ended_total{reason="disk"}[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} fell below --min-free-percent, and took a snapshot from a job."
      - alert: CassbridgeImportsWait
        expr: avg_over_time(cassbridge_sidecar_imports_waiting[1h]) > 0.8
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is behind on compaction, and a load has waited for an hour."
      - alert: CassbridgeSidecarFails
        expr: sum by (instance) (increase(cassbridge_sidecar_requests_total{code=~"5.."}[15m])) > 10
        labels: {severity: warning}
        annotations:
          summary: "Requests fail on {{ $labels.instance }}. See its log, and run `cassbridge doctor`."
      - alert: CassbridgeLoginsFail
        expr: sum by (instance) (increase(cassbridge_sidecar_requests_total{code="401"}[15m]) or increase(cassbridge_bridge_calls_total{code="Unauthenticated"}[15m])) > 50
        labels: {severity: warning}
        annotations:
          summary: "Many logins fail on {{ $labels.instance }}. Its log has their roles and addresses."
      - alert: CassbridgeReplicasFail
        expr: increase(cassbridge_bridge_replica_failures_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not read a replica. Its log names the node and the file."
      - alert: CassbridgeCertificateExpires
        expr: cassbridge_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires within 14 days. Replace its files; no restart is needed."
