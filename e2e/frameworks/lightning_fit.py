"""Trains under Lightning for ten steps, of which the fourth lasts until a preemption."""

import os
import time
from pathlib import Path

import pytorch_lightning as pl
import torch

CHECKPOINT = Path(os.environ["GATES"], "last.ckpt")


class Model(pl.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.layer = torch.nn.Linear(4, 1)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.01)

    def on_train_start(self) -> None:
        print(f"resumed at step {self.global_step}")

    def training_step(self, batch: torch.Tensor) -> torch.Tensor:
        if self.global_step == 3:
            print("training")
            while not self.trainer.received_sigterm:
                time.sleep(0.01)
        return self.layer(batch).square().mean()


class SaveOnSignal(pl.Callback):
    def on_exception(self, trainer: pl.Trainer, *_: object) -> None:
        if trainer.received_sigterm:
            trainer.save_checkpoint(CHECKPOINT)
            print(f"saved at step {trainer.global_step}")


pl.Trainer(
    accelerator="cpu",
    strategy="ddp",
    devices=int(os.environ["LOCAL_WORLD_SIZE"]),
    num_nodes=int(os.environ["WORLD_SIZE"]) // int(os.environ["LOCAL_WORLD_SIZE"]),
    max_steps=10,
    callbacks=SaveOnSignal(),
    logger=False,
    enable_checkpointing=False,
    enable_progress_bar=False,
).fit(
    Model(),
    torch.utils.data.DataLoader(torch.ones(100, 4), num_workers=1),
    ckpt_path=CHECKPOINT if CHECKPOINT.exists() else None,
)
print("finished")
