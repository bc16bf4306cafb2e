description: What convolutional networks, vision transformers and diffusion models call
ops: [F.conv2d, F.conv3d, F.conv_transpose2d, F.linear, F.batch_norm, F.group_norm, F.instance_norm, F.layer_norm,
      F.max_pool2d, F.avg_pool2d, F.adaptive_avg_pool2d, F.adaptive_max_pool2d,
      F.interpolate, F.grid_sample, F.pad, F.pixel_shuffle, F.unfold, F.normalize,
      F.relu, F.relu6, F.leaky_relu, F.hardswish, F.hardsigmoid, F.gelu, F.silu, sigmoid, softmax, F.dropout2d,
      F.scaled_dot_product_attention, F.cross_entropy, F.binary_cross_entropy_with_logits, F.mse_loss, F.smooth_l1_loss,
      add, mul, mean, clamp, cat, flip, roll, meshgrid, topk, nonzero]
dtypes: [uint8, float16, bfloat16, float32, float64]
