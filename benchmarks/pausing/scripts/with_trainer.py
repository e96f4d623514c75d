"""The Transformers Trainer, with shuffling and dropout. It saves after its report, and then deletes the older save."""

import time

from common import BATCH_SIZE, Network, load_data, parse_arguments
from transformers import Trainer, TrainerCallback, TrainingArguments

args = parse_arguments()


class Wait(TrainerCallback):
    def on_epoch_begin(self, *_, **__):
        time.sleep(args.wait)


samples = [{"features": features, "labels": labels} for features, labels in zip(*load_data(), strict=True)]
settings = TrainingArguments(
    output_dir=args.folder,
    learning_rate=args.lr,
    num_train_epochs=args.epochs,
    per_device_train_batch_size=BATCH_SIZE,
    per_device_eval_batch_size=len(samples),
    eval_strategy="epoch",
    save_strategy="epoch",
    save_total_limit=1,
)
network = Network(args.megabytes, dropout=0.1)
trainer = Trainer(network, settings, train_dataset=samples, eval_dataset=samples, callbacks=[Wait])
trainer.train(resume_from_checkpoint=args.resume)
