"""`series.py FILE COLUMNS ROWS`: writes random time series, in the form that the forecasting projects read."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

file, columns, rows = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
table = pd.DataFrame(np.random.default_rng(0).random((rows, columns)).round(3), columns=[*range(columns - 1), "OT"])
table.insert(0, "date", pd.date_range("1990-01-01", periods=rows, freq="h"))
file.parent.mkdir(parents=True, exist_ok=True)
table.to_csv(file, index=False)
