# For a Prometheus that scrapes each --health port as the job keelwatch-site, with the service's name as `component`.
groups:
  - name: keelwatch-site
    rules:
      - alert: KeelwatchWatchStopped
        expr: |
          max by (job, component) (last_over_time(keelwatch_ready{job="keelwatch-site"}[1d]))
          unless max by (job, component) (keelwatch_ready{job="keelwatch-site"} == 1)
          or absent(keelwatch_ready{job="keelwatch-site", component="site"})
          or absent(keelwatch_ready{job="keelwatch-site", component="watchdog"})
          or absent(keelwatch_ready{job="keelwatch-site", component="dehaze"})
          or absent(keelwatch_ready{job="keelwatch-site", component="detect"})
          or absent(keelwatch_ready{job="keelwatch-site", component="dri"})
          or absent(keelwatch_ready{job="keelwatch-site", component="incidents"})
          or absent(keelwatch_ready{job="keelwatch-site", component="signer"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.component }} has no ready worker, so a fire may raise no alarm."
      - alert: KeelwatchWorkerDown
        expr: up{job="keelwatch-site"} == 0 or keelwatch_ready{job="keelwatch-site"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.component }} at {{ $labels.instance }} is down or not ready. Its /readyz says why."
      - alert: KeelwatchAlarmsLate
        expr: |
          sum by (job, topic) (keelwatch_lag_messages{job="keelwatch-site", topic=~"readings|detections|tracks|events"})
          > 1000
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} messages wait in {{ $labels.topic }}, and any alarm waits behind them."
      - alert: KeelwatchFramesDropped
        expr: sum by (job, stage, reason) (rate(keelwatch_dropped_frames_total{job="keelwatch-site"}[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stage }} skips frames as {{ $labels.reason }}."
      - alert: KeelwatchSensorFault
        expr: max by (job, origin) (keelwatch_sensors_faulty{job="keelwatch-site"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Sensors of {{ $labels.origin }} that are not watching: {{ $value }}."
      - alert: KeelwatchUplinkDown
        expr: max by (job, origin) (keelwatch_uplink_silent_seconds{job="keelwatch-site"}) > 1800
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.origin }} has not reached shore for 30 minutes."
      - alert: KeelwatchDeadLetters
        expr: sum by (job, stage) (increase(keelwatch_dead_letters_total{job="keelwatch-site"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.stage }} could not handle a message. See `keelwatch service dead-letters`."
      - alert: KeelwatchCallsRefused
        expr: sum by (job, status) (rate(keelwatch_refused_calls_total{job="keelwatch-site"}[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "ingest refuses calls as {{ $labels.status }}."
