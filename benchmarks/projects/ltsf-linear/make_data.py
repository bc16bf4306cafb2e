"""Writes eight random series, in the form of the exchange rates."""

from pathlib import Path

import numpy as np
import pandas as pd

table = pd.DataFrame(np.random.default_rng(0).random((7588, 8)), columns=[*"0123456", "OT"])
table.insert(0, "date", pd.date_range("1990-01-01", periods=len(table)))
Path("up/dataset").mkdir(exist_ok=True)
table.to_csv("up/dataset/exchange_rate.csv", index=False)
