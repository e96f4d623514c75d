# A LightningCLI training with a cosine schedule. Metrics come from its CSV logger, which keeps every digit.
apiVersion: kubesweep.dev/v1alpha1
kind: Experiment
metadata:
  name: lightning
spec:
  objective: {metric: val_loss, direction: minimize}
  parameters:
    - {name: lr, type: float, min: 1e-4, max: 1e-1, scale: log}
    - {name: weight_decay, type: float, min: 1e-4, max: 1, scale: log}
    - {name: channels, type: ordinal, values: [16, 32, 64]}
  scheduler: {name: freeze-thaw, maxSteps: 27}
  checkpoints:
    claimName: sweeps  # examples/claim.yaml
    resumeArgs: [--ckpt_path, "${trial.lastCheckpoint}"]
  parallelism: 2
  budget: {trials: 15}
  metrics: {file: "${trial.dir}/csv/version_0/metrics.csv", step: epoch, firstStep: 0, extra: [val_accuracy]}
  trial: {reusePods: true}
  template:
    spec:
      securityContext: {fsGroup: 1000}
      containers:
        - name: train
          image: kubesweep-pytorch:dev
          command: [python, examples/lightning/train.py, fit]
          args:
            - --model.lr=${params.lr}
            - --model.weight_decay=${params.weight_decay}
            - --model.channels=${params.channels}
            - --data.batch_size=4  # The data set is tiny. Small batches make an epoch long enough to pause in.
            - --seed_everything=${trial.seed}
            - --trainer.max_epochs=${trial.steps}
            - --trainer.logger=CSVLogger
            - --trainer.logger.save_dir=${trial.dir}
            - --trainer.logger.name=csv
            - --trainer.callbacks=ModelCheckpoint
            - --trainer.callbacks.dirpath=${trial.checkpointDir}
          resources: {limits: {nvidia.com/gpu: 1}}
