# The same search, but trials pause early, only the promising ones go on, and the leaders are rerun on fresh seeds.
apiVersion: kubesweep.dev/v1alpha1
kind: Experiment
metadata:
  name: digits-checkpoints
spec:
  objective: {metric: val_loss, direction: minimize, holdout: test_accuracy}
  parameters:
    - {name: lr, type: float, min: 1e-4, max: 1e-1, scale: log}
    - {name: alpha, type: float, min: 1e-6, max: 1, scale: log}
    - {name: width, type: ordinal, values: [16, 32, 64, 128]}
    - {name: layers, type: int, min: 1, max: 3}
    - {name: activation, type: categorical, values: [relu, tanh]}
  scheduler: {name: freeze-thaw, maxSteps: 27}
  checkpoints: {claimName: sweeps}  # examples/claim.yaml
  parallelism: 2
  budget: {trials: 15}
  confirm: {top: 2, seeds: 3}
  metrics: {step: epoch, extra: [val_accuracy]}
  trial: {reusePods: true}
  template:
    spec:
      securityContext: {fsGroup: 1000}
      containers:
        - name: train
          image: kubesweep-examples:dev
          command: [python, examples/digits/train.py]
          args:
            - --lr=${params.lr}
            - --alpha=${params.alpha}
            - --width=${params.width}
            - --layers=${params.layers}
            - --activation=${params.activation}
            - --seed=${trial.seed}
            # An epoch takes milliseconds, too short to pause in, and no schedule depends on --epochs.
            - --epochs=${trial.pauseAt}
            - --checkpoint-dir=${trial.checkpointDir}
          env:
            - {name: OMP_NUM_THREADS, value: "1"}
          resources: {limits: {nvidia.com/gpu: 1}}
