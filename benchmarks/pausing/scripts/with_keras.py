"""Keras with BackupAndRestore, which saves the weights and then the epoch before Keras prints its line."""

import time

import keras
from common import BATCH_SIZE, load_data, parse_arguments

args = parse_arguments()
keras.utils.set_random_seed(0)
features, targets = (tensor.numpy() for tensor in load_data())


class FrozenWeights(keras.layers.Identity):
    def build(self, input_shape):
        self.frozen = self.add_weight((args.megabytes * 250_000,), "zeros", trainable=False)


model = keras.Sequential([keras.Input([10]), FrozenWeights(), keras.layers.Dense(16, "tanh"), keras.layers.Dense(1)])
updates = args.epochs * -(-len(features) // BATCH_SIZE)
model.compile(keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(args.lr, updates)), "mse")
wait = keras.callbacks.LambdaCallback(on_epoch_begin=lambda *_: time.sleep(args.wait))
model.fit(
    features,
    targets,
    batch_size=BATCH_SIZE,
    epochs=args.epochs,
    shuffle=False,
    validation_data=(features, targets),
    callbacks=[wait, keras.callbacks.BackupAndRestore(args.folder)],
    verbose=2,
)
