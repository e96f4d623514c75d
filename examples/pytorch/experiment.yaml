# A GPU sweep with a conditional parameter, a cap on cost, and a cosine schedule that pauses do not change.
apiVersion: kubesweep.dev/v1alpha1
kind: Experiment
metadata:
  name: convnet
spec:
  objective: {metric: val_loss, direction: minimize}
  parameters:
    - {name: lr, type: float, min: 1e-4, max: 1, scale: log}
    - {name: optimizer, type: categorical, values: [adamw, sgd]}
    - {name: momentum, type: float, min: 0, max: 0.99, when: {parameter: optimizer, in: [sgd]}}
    - {name: channels, type: ordinal, values: [16, 32, 64, 128]}
    - {name: dropout, type: float, min: 0, max: 0.6, step: 0.1}
  scheduler: {name: freeze-thaw, maxSteps: 27}
  checkpoints: {claimName: sweeps}  # examples/claim.yaml
  parallelism: 4
  budget: {trials: 40, gpuHours: 1}
  metrics: {step: epoch, extra: [val_accuracy]}
  trial: {timeout: 10m}
  template:
    spec:
      securityContext: {fsGroup: 1000}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: train
          image: kubesweep-pytorch:dev
          command: [python, examples/pytorch/train.py]
          args:
            - --lr=${params.lr}
            - --optimizer=${params.optimizer}
            - --momentum=${params.momentum}
            - --channels=${params.channels}
            - --dropout=${params.dropout}
            - --batch-size=4  # The data set is tiny. Small batches make an epoch long enough to pause in.
            - --epochs=${trial.steps}
            - --seed=${trial.seed}
            - --checkpoint=${trial.checkpointDir}/state.pt
          resources:
            requests: {cpu: 250m, memory: 2Gi}
            limits: {nvidia.com/gpu: 1, memory: 4Gi}
