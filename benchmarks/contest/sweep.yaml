# kubesweep's entry. The benchmark adds the parameters, the seeds, the budget and the job's size.
apiVersion: kubesweep.dev/v1alpha1
kind: Experiment
metadata:
  name: contest
spec:
  objective: {metric: val_error, direction: minimize}
  scheduler: {name: freeze-thaw}
  checkpoints: {claimName: sweeps}
  metrics: {step: epoch}
  trial: {reusePods: true}
  template:
    spec:
      containers:
        - name: train
          image: kubesweep-pytorch:dev
          args:
            - --lr=${params.lr}
            - --momentum=${params.momentum}
            - --weight-decay=${params.weight_decay}
            - --dropout=${params.dropout}
            - --label-smoothing=${params.label_smoothing}
            - --batch-size=${params.batch_size}
            - --epochs=${trial.steps}
            - --checkpoint=${trial.checkpointDir}/state.pt
