# For `promtool test rules`. All is well for half an hour, and then everything goes wrong.
rule_files: [../../../deploy/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="mien"}', values: 1x30 0x60}
      - {series: mien_pool_up, values: 1x30 0x60}
      - {series: mien_has_room, values: 1x30 0x60}
      - {series: mien_calls, values: 3x30 6x60}
      - {series: mien_max_calls, values: 6x91}
      - {series: 'mien_scores_total{verdict="genuine"}', values: 0+180x91}
      - {series: 'mien_hints_total{code="overloaded"}', values: 0+1x30 60+30x60}
      - {series: 'mien_refusals_total{code="internal_error"}', values: 0x30 1+1x60}
      - {series: mien_enrolment_wait_seconds, values: 20x30 60+60x60}
      - {series: mien_webhooks_failing, values: 0x30 4x60}
      - {series: 'mien_sessions_ended_total{state="completed",verdict="genuine"}', values: 0+2x91}
      - series: 'mien_sessions_ended_total{state="completed",verdict="suspect"}'
        values: 0x30 1+1x60
    promql_expr_test:
      - {expr: count(ALERTS), eval_time: 30m, exp_samples: []}
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples: [{labels: "{}", value: 9}]
