groups:
  - name: manyhop
    rules:
      - alert: ManyhopDown
        expr: up{job="manyhop"} == 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: "No gateway answers, or the store is down"}
      - alert: ManyhopDeploymentDown
        expr: manyhop_replicas == 0
        for: 3m
        labels: {severity: page}
        annotations: {summary: "The {{ $labels.deployment }} does not answer"}
      - alert: ManyhopJobsFailing
        expr: sum(rate(manyhop_jobs_total{outcome="failed"}[10m])) / sum(rate(manyhop_jobs_total[10m])) > 0.02
        for: 5m
        labels: {severity: page}
        annotations: {summary: More than 2% of jobs fail}
      - alert: ManyhopJobsStuck
        expr: sum(manyhop_jobs_running) > 0 and sum(increase(manyhop_jobs_total[5m])) == 0
        for: 5m
        labels: {severity: page}
        annotations: {summary: Jobs are running and none ends}
      - alert: ManyhopOverloaded
        expr: rate(manyhop_refusals_total{reason="overloaded"}[5m]) > 0.1
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: Jobs are being refused; add replicas}
      - alert: ManyhopSlow
        expr: histogram_quantile(0.95, sum by (le) (rate(manyhop_job_duration_seconds_bucket[10m]))) > 15
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: One job in twenty takes over 15 s}
      - alert: ManyhopCallsTimingOut
        expr: sum(rate(manyhop_timeouts_total[10m])) / sum(rate(manyhop_stage_duration_seconds_count[10m])) > 0.05
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: More than 5% of calls are cut by a time-out}
