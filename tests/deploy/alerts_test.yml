rule_files: [../../deploy/prometheus/alerts.yml]
tests:
  - name: DragomanDown fires
    interval: 1m
    input_series:
      - series: 'up{job="dragoman"}'
        values: 0x20
    alert_rule_test:
      - eval_time: 20m
        alertname: DragomanDown
        exp_alerts:
          - exp_labels: { job: dragoman, severity: critical }
            exp_annotations: { summary: A replica does not answer. }
  - name: DragomanDown stays quiet
    interval: 1m
    input_series:
      - series: 'up{job="dragoman"}'
        values: 1x18 0 0
    alert_rule_test:
      - eval_time: 20m
        alertname: DragomanDown
        exp_alerts: []
  - name: DragomanFailing fires
    interval: 1m
    input_series:
      - series: 'dragoman_requests_total{job="dragoman", route="/v1/translate", outcome="ok"}'
        values: 0+100x20
      - series: 'dragoman_requests_total{job="dragoman", route="/v1/translate", outcome="internal_error"}'
        values: 0+2x20
      - series: 'dragoman_requests_total{job="dragoman", route="/v1/translate", outcome="invalid_request"}'
        values: 0x20
    alert_rule_test:
      - eval_time: 20m
        alertname: DragomanFailing
        exp_alerts:
          - exp_labels: { job: dragoman, severity: critical }
            exp_annotations: { summary: Over 1% of requests fail on the server's side. }
  - name: DragomanFailing stays quiet
    interval: 1m
    input_series:
      - series: 'dragoman_requests_total{job="dragoman", route="/v1/translate", outcome="ok"}'
        values: 0+200x20
      - series: 'dragoman_requests_total{job="dragoman", route="/v1/translate", outcome="internal_error"}'
        values: 0+1x20
      - series: 'dragoman_requests_total{job="dragoman", route="/v1/translate", outcome="invalid_request"}'
        values: 0+50x20
    alert_rule_test:
      - eval_time: 20m
        alertname: DragomanFailing
        exp_alerts: []
  - name: DragomanOverloaded fires
    interval: 1m
    input_series:
      - series: 'dragoman_requests_total{job="dragoman", route="/v1/translate", outcome="ok"}'
        values: 0+100x20
      - series: 'dragoman_requests_total{job="dragoman", route="/v1/translate", outcome="overloaded"}'
        values: 0+10x20
    alert_rule_test:
      - eval_time: 20m
        alertname: DragomanOverloaded
        exp_alerts:
          - exp_labels: { job: dragoman, severity: warning }
            exp_annotations: { summary: Over 5% of requests get 429. Add replicas or raise the rate limit. }
  - name: DragomanOverloaded stays quiet
    interval: 1m
    input_series:
      - series: 'dragoman_requests_total{job="dragoman", route="/v1/translate", outcome="ok"}'
        values: 0+100x20
      - series: 'dragoman_requests_total{job="dragoman", route="/v1/translate", outcome="overloaded"}'
        values: 0+2x20
    alert_rule_test:
      - eval_time: 20m
        alertname: DragomanOverloaded
        exp_alerts: []
  - name: DragomanSlow fires
    interval: 1m
    input_series:
      - series: 'dragoman_time_to_first_token_seconds_bucket{job="dragoman", le="2.0"}'
        values: 0+80x20
      - series: 'dragoman_time_to_first_token_seconds_bucket{job="dragoman", le="5.0"}'
        values: 0+100x20
      - series: 'dragoman_time_to_first_token_seconds_bucket{job="dragoman", le="+Inf"}'
        values: 0+100x20
    alert_rule_test:
      - eval_time: 20m
        alertname: DragomanSlow
        exp_alerts:
          - exp_labels: { job: dragoman, severity: warning }
            exp_annotations: { summary: First tokens take over two seconds. Add replicas. }
  - name: DragomanSlow stays quiet
    interval: 1m
    input_series:
      - series: 'dragoman_time_to_first_token_seconds_bucket{job="dragoman", le="2.0"}'
        values: 0+99x20
      - series: 'dragoman_time_to_first_token_seconds_bucket{job="dragoman", le="5.0"}'
        values: 0+100x20
      - series: 'dragoman_time_to_first_token_seconds_bucket{job="dragoman", le="+Inf"}'
        values: 0+100x20
    alert_rule_test:
      - eval_time: 20m
        alertname: DragomanSlow
        exp_alerts: []
  - name: DragomanStalled fires
    interval: 1m
    input_series:
      - series: 'dragoman_sentences_running{job="dragoman"}'
        values: 3x20
      - series: 'dragoman_batch_rows_count{job="dragoman"}'
        values: 50x20
    alert_rule_test:
      - eval_time: 20m
        alertname: DragomanStalled
        exp_alerts:
          - exp_labels: { job: dragoman, severity: critical }
            exp_annotations: { summary: Sentences are running but the engine takes no steps. }
  - name: DragomanStalled stays quiet
    interval: 1m
    input_series:
      - series: 'dragoman_sentences_running{job="dragoman"}'
        values: 3x20
      - series: 'dragoman_batch_rows_count{job="dragoman"}'
        values: 0+50x20
    alert_rule_test:
      - eval_time: 20m
        alertname: DragomanStalled
        exp_alerts: []
  - name: DragomanEngineRestarting fires
    interval: 1m
    input_series:
      - series: 'dragoman_engine_restarts_total{job="dragoman"}'
        values: 0x15 1x5
    alert_rule_test:
      - eval_time: 20m
        alertname: DragomanEngineRestarting
        exp_alerts:
          - exp_labels: { job: dragoman, severity: warning }
            exp_annotations: { summary: The engine died or hung and was started again. }
  - name: DragomanEngineRestarting stays quiet
    interval: 1m
    input_series:
      - series: 'dragoman_engine_restarts_total{job="dragoman"}'
        values: 0 1x20
    alert_rule_test:
      - eval_time: 20m
        alertname: DragomanEngineRestarting
        exp_alerts: []
  - name: DragomanFailing counts the other protocols, and no probes
    interval: 1m
    input_series:
      - series: 'dragoman_requests_total{job="/translate", route="/translate", outcome="ok"}'
        values: 0+100x20
      - series: 'dragoman_requests_total{job="/translate", route="/translate", outcome="not_ready"}'
        values: 0+2x20
      - series: 'dragoman_requests_total{job="/translate_file", route="/translate_file", outcome="ok"}'
        values: 0+100x20
      - series: 'dragoman_requests_total{job="/translate_file", route="/translate_file", outcome="not_ready"}'
        values: 0+2x20
      - series: 'dragoman_requests_total{job="/v2/translate", route="/v2/translate", outcome="ok"}'
        values: 0+100x20
      - series: 'dragoman_requests_total{job="/v2/translate", route="/v2/translate", outcome="not_ready"}'
        values: 0+2x20
      - series: 'dragoman_requests_total{job="/v3/glossaries", route="/v3/glossaries", outcome="ok"}'
        values: 0+100x20
      - series: 'dragoman_requests_total{job="/v3/glossaries", route="/v3/glossaries", outcome="not_ready"}'
        values: 0+2x20
      - series: 'dragoman_requests_total{job="/readyz", route="/readyz", outcome="not_ready"}'
        values: 0+2x20
    alert_rule_test:
      - eval_time: 20m
        alertname: DragomanFailing
        exp_alerts:
          - exp_labels: { job: /translate, severity: critical }
            exp_annotations: { summary: Over 1% of requests fail on the server's side. }
          - exp_labels: { job: /translate_file, severity: critical }
            exp_annotations: { summary: Over 1% of requests fail on the server's side. }
          - exp_labels: { job: /v2/translate, severity: critical }
            exp_annotations: { summary: Over 1% of requests fail on the server's side. }
          - exp_labels: { job: /v3/glossaries, severity: critical }
            exp_annotations: { summary: Over 1% of requests fail on the server's side. }
  - name: DragomanDatabaseDown fires, but not for a restart
    interval: 1m
    input_series:
      - series: 'dragoman_database_up{job="down"}'
        values: 0x20
      - series: 'dragoman_database_up{job="restarted"}'
        values: 1x18 0 0
    alert_rule_test:
      - eval_time: 20m
        alertname: DragomanDatabaseDown
        exp_alerts:
          - exp_labels: { job: down, severity: critical }
            exp_annotations: { summary: Glossaries and jobs get 503. The log has the cause. }
  - name: DragomanManyWarnings names the version, and ignores one with few sentences
    interval: 1m
    input_series:
      - series: 'dragoman_sentences_warned_total{job="dragoman", model="prod", version="good"}'
        values: 0+90x30
      - series: 'dragoman_sentences_translated_total{job="dragoman", model="prod", version="good"}'
        values: 0+1000x30
      - series: 'dragoman_sentences_warned_total{job="dragoman", model="prod", version="bad"}'
        values: 0+11x30
      - series: 'dragoman_sentences_translated_total{job="dragoman", model="prod", version="bad"}'
        values: 0+100x30
      - series: 'dragoman_sentences_warned_total{job="dragoman", model="prod", version="rare"}'
        values: 0+5x30
      - series: 'dragoman_sentences_translated_total{job="dragoman", model="prod", version="rare"}'
        values: 0+5x30
    alert_rule_test:
      - eval_time: 30m
        alertname: DragomanManyWarnings
        exp_alerts:
          - exp_labels: { job: dragoman, model: prod, version: bad, severity: warning }
            exp_annotations: { summary: Over 10% of this model version's sentences have a warning. }
  - name: DragomanReloadFailed fires until a reload succeeds
    interval: 1m
    input_series:
      - series: 'dragoman_last_reload_failed{job="failed"}'
        values: 0x10 1x10
      - series: 'dragoman_last_reload_failed{job="mended"}'
        values: 1x10 0x10
    alert_rule_test:
      - eval_time: 20m
        alertname: DragomanReloadFailed
        exp_alerts:
          - exp_labels: { job: failed, severity: warning }
            exp_annotations: { summary: A reload failed and the old models still serve. The log has the cause. }
