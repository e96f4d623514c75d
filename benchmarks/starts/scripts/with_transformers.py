import os
import sys
import time

import torch
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments, set_seed

os.environ["TOKENIZERS_PARALLELISM"] = "false"
print("working", time.time(), time.process_time())

set_seed(0)
config = BertConfig(vocab_size=64, hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=32)
rows = [{"input_ids": tokens, "labels": int(tokens[0] > 31)} for tokens in torch.randint(64, (64, 8))]
arguments = TrainingArguments(
    os.environ["KUBESWEEP_TRIAL_DIR"], learning_rate=float(sys.argv[1]), num_train_epochs=1, save_strategy="no"
)
trainer = Trainer(BertForSequenceClassification(config), arguments, train_dataset=rows)
print(f"score={trainer.train().training_loss}")
