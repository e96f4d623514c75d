import sys
import time

import lightning
import torch
from torch.utils.data import DataLoader


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(16, 1)

    def training_step(self, batch):
        self.loss = (self.layer(batch) - batch.sum(1, keepdim=True)).square().mean()
        return self.loss

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=float(sys.argv[1]))


if __name__ == "__main__":
    print("working", time.time(), time.process_time())
    lightning.seed_everything(0)
    model = Model()
    trainer = lightning.Trainer(max_epochs=1, logger=False, enable_checkpointing=False, enable_progress_bar=False)
    trainer.fit(model, DataLoader(torch.randn(512, 16), batch_size=32, shuffle=True))
    print(f"score={model.loss.item()}")
