rule_files: [../../helm/kubesweep/files/alerts.yaml]
tests:
  - name: healthy, with trials too short to be seen running
    interval: 1m
    input_series:
      - {series: 'kubesweep_leader', values: 1x60}
      - {series: 'kubesweep_suggestion_errors_total', values: 3x60}
      - {series: 'kubesweep_experiment_phase{namespace="n",experiment="e",phase="Running"}', values: 1x60}
      - {series: 'kubesweep_trials{namespace="n",experiment="e",phase="Running"}', values: 0x60}
      - {series: 'kubesweep_trials{namespace="n",experiment="e",phase="Succeeded"}', values: 0+3x60}
      - {series: 'kubesweep_trials{namespace="n",experiment="e",phase="Failed"}', values: 0+1x60}
      - {series: 'kubesweep_budget_spent_ratio{namespace="n",experiment="e",budget="gpuHours"}', values: 0.5x60}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 50m, exp_samples: []}
  - name: everything is wrong
    interval: 1m
    input_series:
      - {series: 'kubesweep_leader', values: 0x60}
      - {series: 'kubesweep_suggestion_errors_total', values: 0+12x60}
      - {series: 'kubesweep_experiment_phase{namespace="n",experiment="e",phase="Running"}', values: 1x60}
      - {series: 'kubesweep_trials{namespace="n",experiment="e",phase="Running"}', values: 0x60}
      - {series: 'kubesweep_trials{namespace="n",experiment="e",phase="Succeeded"}', values: 2x60}
      - {series: 'kubesweep_trials{namespace="n",experiment="e",phase="Failed"}', values: 9x60}
      - {series: 'kubesweep_budget_spent_ratio{namespace="n",experiment="e",budget="gpuHours"}', values: 0.95x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - {labels: '{alertname="KubesweepSweepStuck"}', value: 1}
          - {labels: '{alertname="KubesweepTrialsFailing"}', value: 1}
          - {labels: '{alertname="KubesweepBudgetNearlySpent"}', value: 1}
          - {labels: '{alertname="KubesweepOperatorDown"}', value: 1}
          - {labels: '{alertname="KubesweepSuggestionServiceDown"}', value: 1}
