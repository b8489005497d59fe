# For `promtool test rules`. In each case the run "bad" must raise the alert, and "fine" must not.
rule_files:
  - ../../../packaging/alerts.yml

tests:
  - interval: 1m
    input_series:
      - { series: 'stallblame_open_collective_seconds{run="bad"}', values: "0+60x20" }
      - { series: 'stallblame_open_collective_seconds{run="fine"}', values: "100x20" }
      - { series: 'stallblame_open_call_seconds{run="bad"}', values: "0+60x20" }
      - { series: 'stallblame_outside_cuda_seconds{run="bad"}', values: "0+60x20" }
    alert_rule_test:
      - eval_time: 15m
        alertname: StallblameRankMissing
        exp_alerts:
          - exp_labels: { run: bad, severity: critical }
            exp_annotations:
              summary: bad has waited 15m 0s in one collective.
              description: stallblame_absent_rank has the first absent rank, and `stallblame top` its line.
      # One hang raises one alert.
      - { eval_time: 15m, alertname: StallblameCallHangs }
      - { eval_time: 15m, alertname: StallblameStuckOutsideCuda }

  - interval: 1m
    input_series:
      - { series: 'stallblame_open_collective_seconds{run="bad"}', values: "0x20" }
      - { series: 'stallblame_open_call_seconds{run="bad"}', values: "0+60x20" }
      - { series: 'stallblame_open_call_seconds{run="fine"}', values: "290x20" }
      - { series: 'stallblame_outside_cuda_seconds{run="bad"}', values: "0+60x20" }
      - { series: 'stallblame_outside_cuda_seconds{run="fine"}', values: "590x20" }
      - { series: 'stallblame_gpu_faults{run="bad"}', values: "1x20" }
      - { series: 'stallblame_gpu_faults{run="fine"}', values: "0x20" }
      - { series: 'stallblame_written_timestamp_seconds{run="bad"}', values: "60x20" }
      - { series: 'stallblame_written_timestamp_seconds{run="fine"}', values: "0+60x20" }
    alert_rule_test:
      - eval_time: 6m
        alertname: StallblameCallHangs
        exp_alerts:
          - exp_labels: { run: bad, severity: critical }
            exp_annotations: { summary: A CUDA call of bad has not returned for 6m 0s. }
      - eval_time: 11m
        alertname: StallblameStuckOutsideCuda
        exp_alerts:
          - exp_labels: { run: bad, severity: warning }
            exp_annotations: { summary: bad has given its GPU no work for 11m 0s. }
      - eval_time: 1m
        alertname: StallblameGpuFault
        exp_alerts:
          - exp_labels: { run: bad, severity: critical }
            exp_annotations: { summary: A GPU of bad reported a fault. }
      - eval_time: 15m
        alertname: StallblameMetricsStale
        exp_alerts:
          - exp_labels: { run: bad, severity: info }
            exp_annotations:
              summary: Nothing updates the metrics of bad. If the job was killed, remove its file.

  - interval: 1m
    input_series:
      - { series: 'stallblame_window_seconds{run="bad"}', values: "60x90" }
      - { series: 'stallblame_window_seconds{run="fine"}', values: "60x90" }
      - { series: 'stallblame_straggler_cost_seconds{run="bad"}', values: "15x90" }
      - { series: 'stallblame_straggler_cost_seconds{run="fine"}', values: "5x14 30x9" }
      - { series: 'stallblame_account_seconds{run="bad",part="gpu_idle"}', values: "45x90" }
      - { series: 'stallblame_account_seconds{run="bad",part="gpu_busy"}', values: "15x90" }
      - { series: 'stallblame_account_seconds{run="resting",part="after"}', values: "59x90" }
      - { series: 'stallblame_account_seconds{run="resting",part="gpu_idle"}', values: "1x90" }
      - { series: 'stallblame_account_seconds{run="fine",part="gpu_idle"}', values: "29x90" }
      - { series: 'stallblame_account_seconds{run="fine",part="gpu_busy"}', values: "31x90" }
      - { series: 'stallblame_step_median_seconds{run="bad"}', values: "0.2x60 0.3x30" }
      - { series: 'stallblame_step_median_seconds{run="fine"}', values: "0.2x60 0.23x30" }
    alert_rule_test:
      - eval_time: 20m
        alertname: StallblameStraggler
        exp_alerts:
          - exp_labels: { run: bad, severity: warning }
            exp_annotations:
              summary: One rank costs bad 25% of its time.
              description: stallblame_straggler_rank has the rank, and `stallblame report` what it does.
      - eval_time: 20m
        alertname: StallblameGpuStarved
        exp_alerts:
          - exp_labels: { run: bad, severity: warning }
            exp_annotations: { summary: The GPUs of bad wait for the host 75% of the time. }
      - eval_time: 75m
        alertname: StallblameStepsSlowedDown
        exp_alerts:
          - exp_labels: { run: bad, severity: warning }
            exp_annotations: { summary: A step of bad takes 1.5 times as long as it used to. }
