description: Making, reshaping and reducing tensors, and arithmetic
ops: [arange, range, zeros, ones, empty, rand, randn, tensor,
      view, reshape, resize_, squeeze, unsqueeze, expand, expand_as, transpose, permute, contiguous,
      item, from_numpy, numpy,
      sort, max, min, sum, mean, pow, abs, abs_, add, sub, mul, div, cat, __getitem__]
