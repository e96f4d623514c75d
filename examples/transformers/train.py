"""Fine-tunes a causal language model with the Transformers Trainer, on the text of Python's language reference."""

from dataclasses import dataclass, field
from pydoc_data.topics import topics

from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    HfArgumentParser,
    Trainer,
    TrainingArguments,
    default_data_collator,
    set_seed,
)


@dataclass
class ScriptArguments:
    model_name_or_path: str = field(default="distilbert/distilgpt2", metadata={"help": "A hub name or a folder."})
    block_size: int = field(default=128, metadata={"help": "Tokens in one sample."})
    max_train_samples: int | None = field(default=None, metadata={"help": "Train on only this many samples."})
    max_eval_samples: int | None = field(default=None, metadata={"help": "Evaluate on only this many samples."})


def make_dataset(tokenizer, texts, block_size, limit):
    tokens = tokenizer("\n".join(texts), verbose=False)["input_ids"]
    blocks = [tokens[start : start + block_size] for start in range(0, len(tokens) - block_size + 1, block_size)]
    return [{"input_ids": block, "labels": block} for block in blocks[:limit]]


def main():
    args, training_args = HfArgumentParser((ScriptArguments, TrainingArguments)).parse_args_into_dataclasses()
    set_seed(training_args.seed)

    tokenizer = AutoTokenizer.from_pretrained(args.model_name_or_path)
    model = AutoModelForCausalLM.from_pretrained(args.model_name_or_path)

    # Some topics have the same text. Each text is kept once, so that none is in both splits.
    texts = sorted(set(topics.values()))
    eval_texts = texts[::10]
    train_texts = [text for text in texts if text not in eval_texts]

    trainer = Trainer(
        model=model,
        args=training_args,
        train_dataset=make_dataset(tokenizer, train_texts, args.block_size, args.max_train_samples),
        eval_dataset=make_dataset(tokenizer, eval_texts, args.block_size, args.max_eval_samples),
        processing_class=tokenizer,
        data_collator=default_data_collator,
    )
    trainer.train(resume_from_checkpoint=training_args.resume_from_checkpoint)
    trainer.save_model()


if __name__ == "__main__":
    main()
