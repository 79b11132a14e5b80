groups:
  - name: tenfold
    rules:
      - alert: TenfoldDown
        expr: up{job="tenfold"} == 0 or absent(up{job="tenfold"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The server does not answer scrapes."
          action: "Read the last line of its log, and look for an out-of-memory kill."

      - alert: TenfoldDeviceFailed
        expr: max by (instance, device) (tenfold_device_healthy) == 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.device }} has failed, and its tensors are lost."
          action: "Restart the server. If it fails again, leave the GPU out with --devices."

      - alert: TenfoldRestarted
        # A pod that is replaced has a new address, and so shows as a young server beside a lost one.
        expr: >-
          changes(process_start_time_seconds{job="tenfold"}[15m]) > 0
          or (
            time() - process_start_time_seconds{job="tenfold"} < 15 * 60
            and on (job) (
              last_over_time(process_start_time_seconds{job="tenfold"}[1h])
              unless process_start_time_seconds{job="tenfold"}
            )
          )
        labels: {severity: warning}
        annotations:
          summary: "The server has restarted, and lost its tensors."
          action: "Have users upload again. If it ran out of memory, allow it 256 MiB over --memory-limit."

      - alert: TenfoldQueueSlow
        expr: >-
          histogram_quantile(0.99,
            sum by (instance, le) (rate(tenfold_queue_duration_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Reductions wait more than a second for their turn."
          action: "See which tenant reduces the most bytes, and give it a server of its own."

      - alert: TenfoldMemoryNearlyFull
        expr: tenfold_memory_used_bytes / tenfold_memory_limit_bytes > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} is {{ $value | humanizePercentage }} full."
          action: "Have the largest tenant remove names (tenfold ls, tenfold rm), or raise --memory-limit."

      - alert: TenfoldTenantNearlyFull
        expr: tenfold_tenant_memory_used_bytes / tenfold_tenant_memory_limit_bytes > 0.9
        for: 10m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.tenant }} uses {{ $value | humanizePercentage }} of its limit."
          action: "Have it remove names, or raise its limit in the tokens file before the next restart."

      - alert: TenfoldRefusingWork
        expr: rate(tenfold_refusals_total{reason!="token"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Calls of {{ $labels.tenant }} are refused for lack of {{ $labels.reason }} space."
          action: "For memory, free tensors or raise a limit. For the queue, run fewer clients at once."

      - alert: TenfoldUnknownTokens
        expr: rate(tenfold_refusals_total{reason="token"}[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Calls keep coming without a known token."
          action: "Look for a client with an old token, and check who can reach the port."

      - alert: TenfoldLeasesExpiring
        expr: increase(tenfold_expired_leases_total[1h]) > 10
        labels: {severity: info}
        annotations:
          summary: "Clients of {{ $labels.tenant }} keep vanishing with handles."
          action: "Look for clients that crash. Callers without an SDK should release or name tensors."
