# For a Prometheus that scrapes each replica's --health port as the job keelwatch-shore.
groups:
  - name: keelwatch-shore
    rules:
      - alert: KeelwatchShoreDown
        expr: absent(keelwatch_shore_ready{job="keelwatch-shore"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of shore is ready, so the ships' alarms reach nobody ashore.
      - alert: KeelwatchShoreReplicaDown
        expr: up{job="keelwatch-shore"} == 0 or keelwatch_shore_ready{job="keelwatch-shore"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is down or not ready. Its /readyz says why."
      - alert: KeelwatchAlarmUnanswered
        expr: max by (job) (keelwatch_shore_new_incidents{job="keelwatch-shore", severity="critical"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Critical incidents that nobody has acknowledged: {{ $value }}."
      - alert: KeelwatchLogConflict
        expr: |
          max by (job) (keelwatch_shore_sites{job="keelwatch-shore", state="conflict"}) > 0
          or sum by (job) (increase(keelwatch_shore_conflicts_total{job="keelwatch-shore"}[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: A site's log contradicts what shore has seen. It was restored, cloned or tampered with.
      - alert: KeelwatchSitesSilent
        expr: max by (job) (keelwatch_shore_sites{job="keelwatch-shore", state="silent"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Sites that are silent, with no declared outage: {{ $value }}."
      - alert: KeelwatchFleetSilent
        expr: |
          max by (job) (keelwatch_shore_sites{job="keelwatch-shore", state="silent"}) > 1
          and max by (job) (keelwatch_shore_sites{job="keelwatch-shore", state="reporting"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No site reports. Suspect shore's DNS name, load balancer or ingress.
      - alert: KeelwatchCertificateExpiring
        expr: min by (job) (keelwatch_shore_certificate_seconds{job="keelwatch-shore"}) < 14 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A site's certificate has under 14 days left. Unless it calls by then, it needs a new invitation.
      - alert: KeelwatchCheckpointsUnpublished
        expr: max by (job) (keelwatch_shore_unpublished_seconds{job="keelwatch-shore"}) > 6 * 3600
        labels: {severity: warning}
        annotations:
          summary: The outside holder has not taken the checkpoints for 6 hours.
