# Fine-tunes DistilGPT-2 with a linearly decaying learning rate. Each checkpoint takes 1 GB.
apiVersion: kubesweep.dev/v1alpha1
kind: Experiment
metadata:
  name: trainer
spec:
  objective: {metric: eval_loss, direction: minimize}
  parameters:
    - {name: lr, type: float, min: 1e-5, max: 3e-3, scale: log}
    - {name: weight_decay, type: float, min: 0, max: 0.3}
    - {name: batch_size, type: ordinal, values: [8, 16, 32]}
  scheduler: {name: freeze-thaw, maxSteps: 9}
  checkpoints:
    claimName: sweeps  # examples/claim.yaml
    resumeArgs: [--resume_from_checkpoint, "${trial.lastCheckpoint}"]
    keep: 3
  parallelism: 2
  budget: {trials: 12}
  metrics: {step: epoch}
  trial: {reusePods: true}
  template:
    spec:
      securityContext: {fsGroup: 1000}
      containers:
        - name: train
          image: kubesweep-pytorch:dev
          command: [python, examples/transformers/train.py]
          args:
            - --learning_rate=${params.lr}
            - --weight_decay=${params.weight_decay}
            - --per_device_train_batch_size=${params.batch_size}
            - --lr_scheduler_type=linear
            - --num_train_epochs=${trial.steps}
            - --seed=${trial.seed}
            - --eval_strategy=epoch
            - --save_strategy=epoch
            - --save_total_limit=1
            - --output_dir=${trial.checkpointDir}
          resources: {limits: {nvidia.com/gpu: 1}}
