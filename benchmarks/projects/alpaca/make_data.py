"""Writes ./llama, with the config of a 7B Llama, a small tokenizer and no weights, and a few instructions."""

import json
from pathlib import Path

import sentencepiece
from transformers import LlamaConfig, LlamaTokenizer

rows = [{"instruction": f"What is {n} plus {n + 1}?", "input": "", "output": f"It is {2 * n + 1}."} for n in range(800)]
Path("up/alpaca_data.json").write_text(json.dumps(rows))
sentences = iter(f"{row['instruction']} {row['output']}" for row in rows)
sentencepiece.SentencePieceTrainer.train(sentence_iterator=sentences, model_prefix="pieces", vocab_size=100)
LlamaTokenizer("pieces.model").save_pretrained("llama")
LlamaConfig(architectures=["LlamaForCausalLM"]).save_pretrained("llama")
