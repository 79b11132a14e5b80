# Each case lists all the alerts that fire.
rule_files: [../../deploy/prometheus/alerts.yml]

tests:
  - name: all is well
    interval: 1m
    input_series:
      - &up {series: 'up{job="tenfold"}', values: 1x60}
      - {series: 'tenfold_device_healthy{device="cpu"}', values: 1x60}
      - {series: 'process_start_time_seconds{job="tenfold"}', values: 5x60}
      - {series: 'tenfold_queue_duration_seconds_bucket{le="0.1"}', values: 0+99x60}
      - {series: 'tenfold_queue_duration_seconds_bucket{le="+Inf"}', values: 0+99x60}
      - {series: 'tenfold_memory_used_bytes', values: 89x60}
      - {series: 'tenfold_memory_limit_bytes', values: 100x60}
      - {series: 'tenfold_tenant_memory_used_bytes', values: 89x60}
      - {series: 'tenfold_tenant_memory_limit_bytes', values: 100x60}
      - {series: 'tenfold_refusals_total{reason="memory"}', values: 0x15 1x45}
      - {series: 'tenfold_refusals_total{reason="token"}', values: 0+1x60}
      - {series: 'tenfold_expired_leases_total', values: 0x15 1x45}
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: []

  - name: a server that stops answering
    interval: 1m
    input_series:
      - {series: 'up{job="tenfold"}', values: 1 0x9}
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="TenfoldDown"}', value: 1}

  - name: a server that is no longer listed
    interval: 1m
    input_series:
      - {series: 'up{job="tenfold"}', values: 1 stale}
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="TenfoldDown"}', value: 1}

  - name: a failed GPU
    interval: 1m
    input_series:
      - *up
      - {series: 'tenfold_device_healthy{device="cuda:0"}', values: 1 0x9}
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="TenfoldDeviceFailed"}', value: 1}

  - name: a restart
    interval: 1m
    input_series:
      - *up
      - {series: 'process_start_time_seconds{job="tenfold"}', values: 5 70x9}
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="TenfoldRestarted"}', value: 1}

  - name: a pod that is replaced by one at another address
    interval: 1m
    input_series:
      - *up
      - {series: 'process_start_time_seconds{job="tenfold", instance="a"}', values: 0x29 stale}
      - {series: 'process_start_time_seconds{job="tenfold", instance="b"}', values: _x32 1900x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 33m
        exp_samples:
          - {labels: '{alertname="TenfoldRestarted"}', value: 1}
      - expr: *firing
        eval_time: 50m
        exp_samples: []

  - name: a further pod
    interval: 1m
    input_series:
      - *up
      - {series: 'process_start_time_seconds{job="tenfold", instance="a"}', values: 0x60}
      - {series: 'process_start_time_seconds{job="tenfold", instance="b"}', values: _x32 1900x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 33m
        exp_samples: []

  - name: long waits
    interval: 1m
    input_series:
      - *up
      - {series: 'tenfold_queue_duration_seconds_bucket{le="1"}', values: 0+90x60}
      - {series: 'tenfold_queue_duration_seconds_bucket{le="3"}', values: 0+100x60}
      - {series: 'tenfold_queue_duration_seconds_bucket{le="+Inf"}', values: 0+100x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="TenfoldQueueSlow"}', value: 1}

  - name: a full device
    interval: 1m
    input_series:
      - *up
      - {series: 'tenfold_memory_used_bytes', values: 95x60}
      - {series: 'tenfold_memory_limit_bytes', values: 100x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="TenfoldMemoryNearlyFull"}', value: 1}

  - name: a full tenant
    interval: 1m
    input_series:
      - *up
      - {series: 'tenfold_tenant_memory_used_bytes', values: 95x60}
      - {series: 'tenfold_tenant_memory_limit_bytes', values: 100x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="TenfoldTenantNearlyFull"}', value: 1}

  - name: steady refusals
    interval: 1m
    input_series:
      - *up
      - {series: 'tenfold_refusals_total{reason="queue"}', values: 0+1x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="TenfoldRefusingWork"}', value: 1}

  - name: a client with an old token
    interval: 1m
    input_series:
      - *up
      - {series: 'tenfold_refusals_total{reason="token"}', values: 0+60x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="TenfoldUnknownTokens"}', value: 1}

  - name: crashing clients
    interval: 1m
    input_series:
      - *up
      - {series: 'tenfold_expired_leases_total', values: 0+1x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="TenfoldLeasesExpiring"}', value: 1}
