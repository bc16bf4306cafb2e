"""`finetune.py FOLDER TOKENS [ddp]`: two steps of AdamW, with FSDP2 in mixed precision and with recomputation."""

import os
import sys

import torch
import transformers
from torch.distributed import fsdp

torch.distributed.init_process_group("nccl")
torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
config = transformers.AutoConfig.from_pretrained(sys.argv[1], use_cache=False)
if sys.argv[3:] == ["ddp"]:
    model = torch.nn.parallel.DistributedDataParallel(transformers.LlamaForCausalLM(config).cuda())
else:
    with torch.device("meta"):
        model = transformers.LlamaForCausalLM(config)
    model.gradient_checkpointing_enable()
    for part in (*model.model.layers, model):
        fsdp.fully_shard(part, mp_policy=fsdp.MixedPrecisionPolicy(torch.bfloat16, torch.float32))
    model.to_empty(device="cuda")
optimizer = torch.optim.AdamW(model.train().parameters())
for _ in range(2):
    tokens = torch.randint(config.vocab_size, (1, int(sys.argv[2])), device="cuda")
    model(input_ids=tokens, labels=tokens).loss.backward()
    optimizer.step()
    optimizer.zero_grad()
torch.distributed.destroy_process_group()
