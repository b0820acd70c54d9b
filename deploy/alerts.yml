# Example alerts for a Prometheus job named `mien`. docs/operations.md explains the metrics.
groups:
  - name: mien
    rules:
      - alert: MienReplicaDown
        expr: up{job="mien"} == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} gives no metrics. Check it, its database and the key."

      - alert: MienPoolDown
        expr: avg_over_time(mien_pool_up[2m]) < 0.5
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} scores no call. Its log and `mien doctor` say why."

      - alert: MienFull
        expr: max(mien_has_room) == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: No replica takes calls. Add replicas.

      - alert: MienNearlyFull
        expr: sum(mien_calls) / sum(mien_max_calls) > 0.8
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: Over 80% of the places for calls are taken. Add replicas.

      - alert: MienSkippingWindows
        expr: >
          sum by (instance) (rate(mien_hints_total{code="overloaded"}[5m]))
          / (sum by (instance) (rate(mien_hints_total[5m]))
             + sum by (instance) (rate(mien_scores_total[5m]))) > 0.05
        for: 5m
        labels: {severity: page}
        annotations:
          summary: >-
            {{ $labels.instance }} skips over 5% of its calls' seconds. Lower MIEN_MAX_CALLS, or
            give the pool more workers.

      - alert: MienServerErrors
        expr: increase(mien_refusals_total{code=~"internal_error|disk_full"}[10m]) > 0
        labels: {severity: ticket}
        annotations:
          summary: "Requests failed on {{ $labels.instance }}. Its log says why."

      - alert: MienEnrolmentsStuck
        expr: max(mien_enrolment_wait_seconds) > 900
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: An enrolment has waited over 15 minutes. Calls may be taking all the CPU.

      - alert: MienWebhooksFailing
        expr: max(mien_webhooks_failing) > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: MIEN_WEBHOOK_URL does not accept messages. They are dropped after three days.

      - alert: MienManySuspects
        expr: >
          sum(increase(mien_sessions_ended_total{state="completed",verdict="suspect"}[1h]))
          / (sum(increase(mien_sessions_ended_total{state="completed"}[1h])) > 20) > 0.2
        labels: {severity: ticket}
        annotations:
          summary: Over 20% of an hour's sessions ended suspect. Look for an attack or a bad model.
