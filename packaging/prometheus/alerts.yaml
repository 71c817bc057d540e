# Alerts for a mayfly server that Prometheus scrapes as the job "mayfly".
# docs/operations.md says what to do about each.
groups:
  - name: mayfly
    rules:
      - alert: MayflyDown
        expr: up{job="mayfly"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Prometheus cannot read the metrics of {{ $labels.instance }}."

      - alert: MayflyCannotStartSandboxes
        expr: mayfly_pool_failing == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot start sandboxes of the policy {{ $labels.policy }}."

      # The window is shorter than the wait, so a single error raises no alert.
      - alert: MayflyFailsRuns
        expr: >-
          sum by (instance, code) (increase(mayfly_errors_total{code=~"audit_failed|cache_unusable|engine_.*|image_missing|invalid_key_file|limit_unenforceable|preload_failed|program_missing|runtime_missing|sandbox_too_loose|start_failed"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Requests to {{ $labels.instance }} keep failing with {{ $labels.code }}."

      - alert: MayflyOverloaded
        expr: sum by (instance) (increase(mayfly_errors_total{code=~"queue_full|overloaded"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing requests for lack of room."

      - alert: MayflyReloadFailed
        expr: mayfly_last_reload_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} still has its old policies and certificate."

      - alert: MayflyCertificateExpires
        expr: mayfly_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The TLS certificate of {{ $labels.instance }} has less than 14 days left."

      - alert: MayflyKeyExpires
        expr: mayfly_key_expiry_timestamp_seconds - time() < 7 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The API key {{ $labels.key }} has less than 7 days left."
