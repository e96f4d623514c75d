# Population-based training: weak members are replaced by forks of strong ones, with a changed learning rate.
apiVersion: kubesweep.dev/v1alpha1
kind: Experiment
metadata:
  name: pbt
spec:
  objective: {metric: excess_loss, direction: minimize}
  parameters:
    - {name: lr, type: float, min: 1e-3, max: 0.3, scale: log}
  algorithm: {name: sobol, seed: 1}
  scheduler: {name: pbt, maxSteps: 30, population: 6, interval: 3}
  checkpoints: {claimName: sweeps}  # examples/claim.yaml
  parallelism: 3
  budget: {trials: 40}
  metrics: {step: epoch}
  trial: {reusePods: true}
  template:
    spec:
      securityContext: {fsGroup: 1000}
      containers:
        - name: train
          image: kubesweep-examples:dev
          command: [python, examples/pbt/train.py]
          args:
            - --lr=${params.lr}
            - --epochs=${trial.steps}
            - --seed=${trial.seed}
            - --checkpoint-dir=${trial.checkpointDir}
