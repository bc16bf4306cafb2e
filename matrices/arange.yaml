description: arange and range in the three IEEE float widths
ops: [arange, range]
dtypes: [float16, float32, float64]
devices: [cpu, cuda, npu]
