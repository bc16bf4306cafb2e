description: What language models call in training and generation
ops: [F.embedding, F.linear, matmul, bmm, addmm, baddbmm, einsum, outer, F.scaled_dot_product_attention,
      softmax, log_softmax, F.layer_norm, F.rms_norm, F.gelu, F.silu, F.relu, tanh, sigmoid, F.dropout, F.cross_entropy,
      add, sub, mul, div, neg, pow, sqrt, rsqrt, exp, log, sin, cos, mean, sum, cumsum, clamp, lerp, addcmul, addcdiv,
      arange, full, triu, tril, where, masked_fill, eq, ne, lt, gt, any, all, isin,
      cat, stack, split, repeat_interleave, gather, scatter, index_select, index_add, index_put, __getitem__,
      argmax, topk, sort, multinomial, F.one_hot]
dtypes: [bool, int32, int64, float16, bfloat16, float32]
