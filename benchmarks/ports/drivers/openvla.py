import torch
import transformers
from lifting import lift

lift("prismatic/util/torch_utils.py").check_bloat16_supported()
config = transformers.LlamaConfig(
    vocab_size=99, hidden_size=128, intermediate_size=64, num_hidden_layers=1, num_attention_heads=2
)
transformers.LlamaModel(config).cuda()(torch.ones(1, 4, dtype=torch.long).cuda())[0].square().sum().backward()
