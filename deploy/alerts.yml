# Prometheus alert rules. They expect the gateways under a scrape job whose name begins with "errandry",
# and which sends ERRANDRY_METRICS_KEY as its `authorization`.
# Every gateway reports the same metrics, so the rules take the max over them, never the sum.
groups:
  - name: errandry
    rules:
      - alert: ErrandryNoGateway
        expr: max by (job) (up{job=~"errandry.*"}) == 0 or absent(up{job=~"errandry.*"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No gateway answers.
          description: No other alert can fire. If the target's error is 401, check the job's key. Else read the gateways' logs.

      - alert: ErrandryStoreDown
        expr: max by (job, code) (errandry_store_fault) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A store fails a gateway's check: {{ $labels.code }}."
          description: That gateway's /readyz and its log give the cause and the cure.

      - alert: ErrandryRoleDown
        # A deployment that takes no files needs no files worker.
        expr: max by (job, role) (errandry_workers) == 0 unless max by (job, role) (errandry_backlog{role="files"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No {{ $labels.role }} worker is alive."
          description: Its work waits in Postgres. Read its log, and start it again.

      - alert: ErrandryBacklogOld
        expr: max by (job, role) (errandry_backlog_oldest_seconds) > 120
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Work waits over two minutes for the {{ $labels.role }} workers."
          description: If their slots are full, add workers. If not, a tenant is at its concurrent_turns.

      - alert: ErrandrySlotsFull
        expr: |
          max by (job, role) (errandry_slots_busy{role!="upkeep"}) / max by (job, role) (errandry_slots) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 90% of the {{ $labels.role }} slots are in use."
          description: Add workers.

      - alert: ErrandryTurnsFailing
        expr: |
          max by (job) (increase(errandry_turns_total{status="failed"}[10m])) > 3
            > 0.05 * sum by (job) (max by (job, status) (increase(errandry_turns_total[10m])))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of turns fail.
          description: "`errandry status` counts the failures by code."

      - alert: ErrandryModelUnavailable
        expr: max by (job) (increase(errandry_setbacks_total{remedy="wait"}[2m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Turns keep waiting for a model that is busy or unreachable.
          description: Run `errandry doctor`. Set the model's max_concurrent_calls or fallbacks.

      - alert: ErrandryRepairsFrequent
        expr: |
          max by (job) (increase(errandry_setbacks_total{remedy="repair"}[30m])) > 10
            > 0.2 * sum by (job) (max by (job, status) (increase(errandry_turns_total[30m])))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 20% of turns need a repair.
          description: Use a stronger model, or the guided strategy.

      - alert: ErrandryFirstTokenSlow
        expr: histogram_quantile(0.95, max by (job, le) (rate(errandry_first_token_seconds_bucket[10m]))) > 30
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One turn in twenty waits over 30 s for its first token.
          description: The time includes the backlog. If there is none, the model is slow.

      - alert: ErrandryToolCallUnknown
        expr: max by (job) (increase(errandry_approvals_total{status="unknown"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A tool call may or may not have happened.
          description: Find it with GET /v1/approvals?status=unknown, and post its result.

      - alert: ErrandryWebhooksLate
        expr: max by (job) (errandry_webhook_lag_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Webhook deliveries are tried over a minute late.
          description: An endpoint is slow or down, or there are too few upkeep workers.
