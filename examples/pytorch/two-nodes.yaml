# Each trial is two pods. torchrun finds its peers from the variables that kubesweep sets.
apiVersion: kubesweep.dev/v1alpha1
kind: Experiment
metadata:
  name: convnet-two-nodes
spec:
  objective: {metric: val_loss, direction: minimize}
  parameters:
    - {name: lr, type: ordinal, values: [0.003, 0.01]}
  algorithm: {name: grid}
  metrics: {step: epoch, extra: [val_accuracy]}
  trial: {nodes: 2}
  template:
    spec:
      containers:
        - name: train
          image: kubesweep-pytorch:dev
          command: [torchrun, examples/pytorch/train.py, --epochs=5, "--lr=${params.lr}"]
          resources: {limits: {nvidia.com/gpu: 1}}
