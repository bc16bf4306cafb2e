"""Fine-tunes a tiny Llama with Hugging Face's Trainer, and then resumes from its checkpoint."""

import torch
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments

config = LlamaConfig(vocab_size=64, hidden_size=16, intermediate_size=32, num_hidden_layers=1, num_attention_heads=2)
rows = [{"input_ids": (tokens := torch.randint(0, 64, (8,))), "labels": tokens} for _ in range(8)]


def trainer(steps):
    options = {"per_device_train_batch_size": 2, "bf16": True, "report_to": [], "disable_tqdm": True}
    arguments = TrainingArguments("out", max_steps=steps, save_steps=1, **options)
    return Trainer(LlamaForCausalLM(config), arguments, train_dataset=rows)


trainer(1).train()
(second := trainer(2)).train(resume_from_checkpoint=True)
print("resumed on", second.model.device)
TrainingArguments("out", tf32=True)
