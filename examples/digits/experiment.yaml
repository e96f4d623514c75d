# From the repository's root: `kubesweep run examples/digits/experiment.yaml`, or `kubectl apply -f` once the image is built.
apiVersion: kubesweep.dev/v1alpha1
kind: Experiment
metadata:
  name: digits
spec:
  objective: {metric: val_accuracy, direction: maximize, holdout: test_accuracy}
  parameters:
    - {name: lr, type: float, min: 1e-4, max: 1e-1, scale: log}
    - {name: alpha, type: float, min: 1e-6, max: 1, scale: log}
    - {name: width, type: ordinal, values: [16, 32, 64, 128]}
    - {name: layers, type: int, min: 1, max: 3}
    - {name: activation, type: categorical, values: [relu, tanh]}
  algorithm: {name: bayesian, seed: 1}
  parallelism: 2
  budget: {trials: 20}
  metrics: {step: epoch, extra: [val_loss]}
  template:
    spec:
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
          env:
            - {name: OMP_NUM_THREADS, value: "1"}
          # This network needs no GPU; the request shows how one is asked for and accounted.
          resources: {limits: {nvidia.com/gpu: 1}}
