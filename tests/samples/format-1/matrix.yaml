format: 1
description: A sample of the matrix format
ops: [arange, my.lerp]
dtypes: [float32, int64]
devices: cpu
declare:
  my.lerp:
    call: torch.lerp
    cases:
      - args: [{tensor: [3, 5], low: -1, high: 1}, {tensor: [3, 5], transposed: true}, 0.5]
      - {args: [{tensor: [7]}, {tensor: [7], dtype: $dtype}], kwargs: {weight: 1e-3}, compare: false}
