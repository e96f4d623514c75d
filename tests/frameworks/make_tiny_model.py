"""Writes an untrained GPT-2 of two small layers, and its tokenizer, to a folder. The tests then need no model hub."""

import sys
from pydoc_data.topics import topics

from tokenizers import ByteLevelBPETokenizer
from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast, set_seed

VOCABULARY = 400

set_seed(0)
tokenizer = ByteLevelBPETokenizer()
tokenizer.train_from_iterator(topics.values(), vocab_size=VOCABULARY, show_progress=False)
PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(sys.argv[1])
config = GPT2Config(vocab_size=VOCABULARY, n_embd=32, n_layer=2, n_head=2, bos_token_id=0, eos_token_id=0)
GPT2LMHeadModel(config).save_pretrained(sys.argv[1])
