"""Lightning with its CSV logger, and last.ckpt beside the numbered checkpoint. It saves after its report."""

import time

import torch
from common import BATCH_SIZE, Network, load_data, parse_arguments
from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger
from torch.utils.data import DataLoader, TensorDataset

args = parse_arguments()


class Model(LightningModule):
    def __init__(self):
        super().__init__()
        self.network = Network(args.megabytes, dropout=0)

    def on_train_epoch_start(self):
        time.sleep(args.wait)

    def training_step(self, batch):
        return self.network(*batch)

    def validation_step(self, batch):
        self.log("val_loss", self.network(*batch)["loss"])

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), lr=args.lr)
        return [optimizer], [torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, args.epochs)]


loader = DataLoader(TensorDataset(*load_data()), batch_size=BATCH_SIZE)
logger = CSVLogger(args.scratch, name="", version="")
trainer = Trainer(max_epochs=args.epochs, logger=logger, callbacks=[ModelCheckpoint(args.folder, save_last=True)])
trainer.fit(Model(), loader, loader, ckpt_path=args.resume)
