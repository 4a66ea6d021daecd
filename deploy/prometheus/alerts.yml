# The routes that count are those of all protocols, without probes and pages.
groups:
  - name: dragoman
    rules:
      - alert: DragomanDown
        expr: up{job=~".*dragoman.*"} == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: A replica does not answer. }
      - alert: DragomanFailing
        expr: |
          sum by (job) (rate(dragoman_requests_total{route=~"/v[123]/.*|/translate.*|/detect|/(language|azure|deeplx)/.*", outcome=~"internal_error|out_of_memory|not_ready|store_unavailable|deadline_exceeded"}[5m]))
            / sum by (job) (rate(dragoman_requests_total{route=~"/v[123]/.*|/translate.*|/detect|/(language|azure|deeplx)/.*"}[5m])) > 0.01
        for: 5m
        labels: { severity: critical }
        annotations: { summary: Over 1% of requests fail on the server's side. }
      - alert: DragomanOverloaded
        expr: |
          sum by (job) (rate(dragoman_requests_total{outcome="overloaded"}[5m]))
            / sum by (job) (rate(dragoman_requests_total{route=~"/v[123]/.*|/translate.*|/detect|/(language|azure|deeplx)/.*"}[5m])) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations: { summary: Over 5% of requests get 429. Add replicas or raise the rate limit. }
      - alert: DragomanSlow
        expr: |
          histogram_quantile(0.95, sum by (job, le) (rate(dragoman_time_to_first_token_seconds_bucket[5m]))) > 2
        for: 10m
        labels: { severity: warning }
        annotations: { summary: First tokens take over two seconds. Add replicas. }
      - alert: DragomanEngineRestarting
        expr: increase(dragoman_engine_restarts_total[15m]) > 0
        labels: { severity: warning }
        annotations: { summary: The engine died or hung and was started again. }
      - alert: DragomanStalled
        expr: dragoman_sentences_running > 0 and rate(dragoman_batch_rows_count[2m]) == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: Sentences are running but the engine takes no steps. }
      - alert: DragomanDatabaseDown
        expr: dragoman_database_up == 0
        for: 2m
        labels: { severity: critical }
        annotations: { summary: Glossaries and jobs get 503. The log has the cause. }
      - alert: DragomanReloadFailed
        expr: dragoman_last_reload_failed == 1
        for: 2m
        labels: { severity: warning }
        annotations: { summary: A reload failed and the old models still serve. The log has the cause. }
      - alert: DragomanManyWarnings
        expr: |
          sum by (job, model, version) (increase(dragoman_sentences_warned_total[15m]))
            / (sum by (job, model, version) (increase(dragoman_sentences_translated_total[15m])) >= 200) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations: { summary: Over 10% of this model version's sentences have a warning. }
