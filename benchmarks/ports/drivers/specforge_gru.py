from types import SimpleNamespace

import torch
from lifting import lift
from torch import nn

head = lift("specforge/core/domino.py").OnlineDominoModel._apply_domino_head
draft = nn.ModuleDict({"prefix_gru": nn.GRU(8, 8, batch_first=True), "embed_proj": nn.Linear(16, 5)}).cuda().bfloat16()
embedding, ids = nn.Embedding(5, 8).cuda().bfloat16(), torch.ones(1, 2, 4, dtype=torch.long).cuda()
for shifts in (True, False):
    model = SimpleNamespace(shift_label=shifts, embed_tokens=embedding, draft_model=draft, _suffix_start=1)
    print(head(model, embedding(ids)[..., :5], embedding(ids), ids, ids).sum())
