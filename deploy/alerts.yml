groups:
  - name: glasswood
    rules:
      - alert: ModelNotLoaded
        expr: glasswood_model_error == 1
        for: 5m
        annotations:
          summary: The current version of {{ $labels.model }} cannot be loaded; /models says why.
      - alert: RequestsFailing
        expr: sum(rate(glasswood_requests_total{status=~"5.."}[5m])) / sum(rate(glasswood_requests_total[5m])) > 0.01
        for: 5m
        annotations:
          summary: More than 1 % of requests are shed or fail.
      - alert: PredictionsNotLogged
        expr: increase(glasswood_log_dropped_rows_total[5m]) > 0
        annotations:
          summary: The prediction log lacks rows of {{ $labels.model }} ({{ $labels.reason }}).
      - alert: ColumnDrifted
        # A date's fields move with the calendar.
        expr: glasswood_column_drifted{field=""} == 1
        for: 30m
        annotations:
          summary: Column {{ $labels.column }} of {{ $labels.model }} is no longer like its training rows.
