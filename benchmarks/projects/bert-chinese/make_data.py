"""Writes the config of Chinese BERT and a vocabulary, but no weights. The smaller set of titles is the training set."""

import json
import shutil
from pathlib import Path

titles = Path(shutil.copy("up/THUCNews/data/dev.txt", "up/THUCNews/data/train.txt")).read_text(encoding="utf-8")
words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(set("".join(titles.split())))]
Path("up/bert_pretrain/vocab.txt").write_text("\n".join(words), encoding="utf-8")
Path("up/bert_pretrain/bert_config.json").write_text(json.dumps({"vocab_size": 21128, "hidden_size": 768}))
Path("up/THUCNews/saved_dict").mkdir(exist_ok=True)
