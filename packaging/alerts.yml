# Example alert rules for the metrics of `stallblame run --metrics`. Set the limits to suit your jobs.
groups:
  - name: stallblame
    rules:
      - alert: StallblameRankMissing
        expr: stallblame_open_collective_seconds > 120
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.run }} has waited {{ $value | humanizeDuration }} in one collective."
          description: "stallblame_absent_rank has the first absent rank, and `stallblame top` its line."

      - alert: StallblameCallHangs
        expr: stallblame_open_call_seconds > 300 unless stallblame_open_collective_seconds > 120
        labels:
          severity: critical
        annotations:
          summary: "A CUDA call of {{ $labels.run }} has not returned for {{ $value | humanizeDuration }}."

      - alert: StallblameGpuFault
        expr: stallblame_gpu_faults > 0
        labels:
          severity: critical
        annotations:
          summary: "A GPU of {{ $labels.run }} reported a fault."

      # A server that waits for requests looks the same, so leave servers out.
      - alert: StallblameStuckOutsideCuda
        expr: stallblame_outside_cuda_seconds > 600 unless stallblame_open_collective_seconds > 120
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.run }} has given its GPU no work for {{ $value | humanizeDuration }}."

      - alert: StallblameStraggler
        expr: stallblame_straggler_cost_seconds / stallblame_window_seconds > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "One rank costs {{ $labels.run }} {{ $value | humanizePercentage }} of its time."
          description: "stallblame_straggler_rank has the rank, and `stallblame report` what it does."

      # Of the whole window, or a few calls of a job that rests would decide.
      - alert: StallblameGpuStarved
        expr: >
          sum without (part) (stallblame_account_seconds{part="gpu_idle"})
          / sum without (part) (stallblame_account_seconds) > 0.5
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The GPUs of {{ $labels.run }} wait for the host {{ $value | humanizePercentage }} of the time."

      - alert: StallblameStepsSlowedDown
        expr: stallblame_step_median_seconds / quantile_over_time(0.5, stallblame_step_median_seconds[3h]) > 1.2
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "A step of {{ $labels.run }} takes {{ $value | printf \"%.1f\" }} times as long as it used to."

      - alert: StallblameMetricsStale
        expr: time() - stallblame_written_timestamp_seconds > 600
        labels:
          severity: info
        annotations:
          summary: "Nothing updates the metrics of {{ $labels.run }}. If the job was killed, remove its file."
