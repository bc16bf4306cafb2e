# Our own English for the limits in the vendor's tables. The wording is model-written.
# `sign` is a few characters that find the vendor's sentence, and the first entry that matches is used.
# An entry with no `says` is a sentence that states no limit, or one that torch has on every device.
# Only a limit with `when` and `status` is checked by the gate. The others are counted as not checked.
# The vendor's own test run contradicts many of these limits, so breaking most of them is `unknown`, which warns.

# Where it runs
- {sign: 可能回退至CPU, says: some calls may run on the host CPU; the vendor does not say which}
- {sign: 回退至CPU, says: the vendor says that it runs on the host CPU}
- {sign: 仅CPU支持, says: the vendor says that it works on the CPU only}
- {sign: 默认返回fp32, says: a cast to float64 on the device returns float32}

# Ranks and sizes
- sign: 最大支持6维
  says: the inputs may have at most 6 dimensions
  when: [{argument: "*", measure: rank, test: ">", value: 6}]
  status: unsupported
  fix: Merge the batch dimensions with `flatten` first, and restore them afterwards.
- sign: int16不支持5维
  says: in int16 the tensor may have at most 5 dimensions
  when: [{argument: "*", measure: rank, test: ">", value: 5}, {argument: input, position: 0, measure: dtype, test: "==", value: int16}]
  status: unknown
- sign: 不支持5维度及以上
  says: the inputs may have at most 4 dimensions
  when: [{argument: "*", measure: rank, test: ">", value: 4}]
  status: unknown
- sign: 不支持8维度
  says: inputs of 8 dimensions are not supported
  when: [{argument: "*", measure: rank, test: "==", value: 8}]
  status: unknown
- sign: 不能大于7维
  says: "with two tensors, the first may have at most 7 dimensions"
  when: [{argument: input, position: 0, measure: rank, test: ">", value: 7}]
  status: unknown
- {sign: 六维以上, says: it can be slow for an input of more than 6 dimensions}
- sign: 仅支持1-8维
  says: the input needs 1 to 8 dimensions
  when: [{argument: input, position: 0, measure: rank, test: "==", value: 0}]
  status: unknown
- {sign: 支持2-3维, says: the input needs 2 or 3 dimensions}
- {sign: 支持5-6维, says: the input needs 5 or 6 dimensions}
- {sign: "2^{22}", says: "the result must have fewer than 4,194,304 elements"}
- sign: 不能超过10万
  says: "the input may have at most 100,000 elements"
  when: [{argument: input, position: 0, measure: elements, test: ">", value: 100000}]
  status: unknown
- sign: 不支持标量
  says: the input must not be a tensor of 0 dimensions
  when: [{argument: input, position: 0, measure: rank, test: "==", value: 0}]
  status: unknown
- {sign: 不能为空且不能为scalar, says: no argument may be empty or have 0 dimensions}
- {sign: shape要保持一致, says: both inputs must have the same shape}
- {sign: 的维度需相等, says: "`abs` and `angle` must have the same number of dimensions"}
- {sign: int64类型不支持三个, says: in int64 the three tensors cannot all be broadcast}
- {sign: 不支持三个, says: "in float64, uint8, int8 and int64 the three tensors cannot all be broadcast"}
- {sign: 当需要对第一根轴, says: "at most 4 dimensions can be repeated, if the first is among them"}
- {sign: 当不需要对第一根轴, says: "at most 3 dimensions can be repeated, if the first is not among them"}
- {sign: 之和不得超过8, phase: backward, says: the rank plus the number of repeated dimensions may be at most 8}
- sign: 能被32整除
  phase: backward
  says: the gradient needs a 4-D input, a multiple of 32 groups, and a multiple of 10 channels in each group
- {sign: "[-100, 100]", says: every element must lie between -100 and 100}
- {sign: batch维度, says: "the batch size must be 1, 8, 16, 24, 32 or 64"}
- {sign: n维度限制, says: "the length must be a power of two up to 2^23, or a product of small primes"}

# Attention
- {sign: 1~2K, says: "the inputs must be 4-D (batch, heads, length, size), with a batch of at most 2K"}
- {sign: 1~256, says: "there may be at most 256 query heads, and a whole number of them for each key head"}
- {sign: 1~512K, says: a sequence may have at most 512K positions}
- {sign: 1~512, says: the size of a head may be at most 512}
- {sign: 必须与E相等, says: a value's head size must equal the query's}
- {sign: "[N, 1, L, S]", says: "`attn_mask` must broadcast to (batch, heads, query length, key length)"}
- {sign: 必须是bool类型, says: "`attn_mask` must be bool, and cannot be given together with `is_causal`"}
- {sign: DSA, says: "its dropout draws other random numbers than a GPU's"}

# Arguments
- sign: dilation
  says: "`dilation` must be 1"
  when: [{argument: dilation, position: 4, measure: value, test: "!=", value: 1, default: 1}]
  status: unknown
- sign: preserve_format
  says: the `channels_last` memory formats are refused
  when: [{argument: memory_format, measure: value, test: in, value: [channels_last, channels_last_3d]}]
  status: unsupported
  fix: Leave `memory_format` out.
- {sign: stable, says: "on the Ascend 950 a sort is always stable, whatever `stable` says"}
- {sign: sorted, says: "the result is always sorted, and the indices of equal values can differ from the CPU's"}
- {sign: approximate, says: "the vendor documents only `approximate='tanh'`"}
- {sign: 不支持`scale_factor`, says: the vendor does not document `scale_factor`}
- {sign: 不支持`dtype`参数, says: the vendor does not document the `dtype` argument}
- {sign: "`mode` = nearest", says: "`mode` must be `nearest`"}
- {sign: world_size, says: "the number of ranks must not be 3, 5, 6 or 7"}
- {sign: “prod”, says: "on an Atlas A2, a product is refused in int16 and bfloat16"}
- sign: log_target
  says: "`log_target` must be False"
  when: [{argument: log_target, measure: value, test: "==", value: true, default: false}]
  status: unknown
- {sign: proj_size, says: "`proj_size` is not supported"}
- {sign: 不支持`dropout`, says: "`dropout` is not supported"}
- {sign: "`input`不支持2维", says: the input must have a batch dimension}
- sign: 2D输入
  says: "`log_probs` must have a batch dimension"
  when: [{argument: log_probs, position: 0, measure: rank, test: "==", value: 2}]
  status: unknown
- {sign: 变长序列, says: packed sequences of different lengths are not supported}
- {sign: target_lengths, says: no target may have length 0}
- {sign: max_norm, says: "`max_norm` must not be negative"}
- sign: "`eps`参数需大于0"
  says: "`eps` must be above 0"
  when: [{argument: eps, position: 4, measure: value, test: "<=", value: 0, default: 1}]
  status: unknown
- {sign: "`eps`取值大于1", says: "the result is inf if `eps` is 1, and NaN if it is larger"}
- {sign: int32的最大值, says: "`correction` must fit in an int32"}
- sign: 带`dim`场景不支持fp16
  says: "with `dim`, float16 is not supported"
  when: [{argument: dim, measure: value, test: "!=", value: null}, {argument: "*", measure: dtype, test: "==", value: float16}]
  status: unknown
- {sign: "`input`为bf16时", says: "in bfloat16, `dim` must not name a dimension of size 1"}
- {sign: 输出`out`必须为fp32, says: "for an integer or bool input, `out` must be float32"}
- {sign: compute_mode, says: "with `p=2`, `compute_mode` is ignored"}
- {sign: found_inf, says: "with `fused=True`, `grad_scale` and `found_inf` are not supported, so it cannot be used with a GradScaler"}
- {sign: "`foreach`", says: "with many parameter groups, `foreach=False` can be faster"}
- sign: "`target`不支持"
  phase: backward
  says: "`target` can have no gradient"
  when: [{argument: target, position: 1, measure: needs gradient, test: "==", value: true}]
  status: unknown
- {sign: "`argmax`的数据类型为int32", says: "the indices are int32, where torch gives int64"}
- {sign: "`output_size`的乘积", says: "without JIT compilation, the output must be at least as large as the input"}
- {sign: 不支持`jit_compile=True`, says: it does not work with JIT compilation on}
- {sign: 不支持`jit_compile=False`, says: it needs JIT compilation}
- {sign: 才可支持3维输入, says: "a 3-D input needs `torch.npu.config.allow_internal_format = False`"}
- {sign: 频繁触发编译, says: "it can compile again and again, unless `torch.npu.config.allow_internal_format` is False"}
- {sign: ScalingType, says: it takes float8 with only some kinds of scaling}
- {sign: 若算子超时, says: "a long call can time out; `set_op_execute_time_out` raises the limit"}
- {sign: 不再支持对bool, says: bool is refused, fix: Use `bernoulli`.}

# Values
- {sign: 不支持nan场景, says: the input must hold no NaN}
- {sign: "65504", says: "every element must lie between -65,504 and 65,504"}
- {sign: "16,777,216", says: int32 values above 2^24 lose precision}
- {sign: "16777216", says: int32 values must lie within 2^24 of zero}
- {sign: 正0和负0, says: "the result can hold both 0.0 and -0.0"}
- {sign: 索引存在重复, says: "with repeated indices, results on the Ascend 950 can differ from those on the A2 and A3"}
- {sign: 输入为fp16时，精度, says: in float16 the results on the Ascend 950 can differ from those on the A2 and A3}
- {sign: 类别数, says: "a target outside the classes gives a wrong result, and no error"}
- {sign: fp16反向场景, phase: backward, says: in float16 the gradient is less exact than on a GPU}
- {sign: 维度值为1的轴, says: "the result can be inexact if `dim` names a dimension of size 1"}
- {sign: 大于10000, says: "in float32 a window of more than 10,000 points can be inexact"}
- {sign: 区间交界, says: a value on the edge of a bin can be counted in either bin}

# No limit
- {sign: Named Tensor}
- {sign: use_compatible_impl}
- {sign: 维度需与}
- {sign: 维度数需与}
- {sign: 自动补全1}
- {sign: 依赖稀疏}
- {sign: 支持1-8维}
- {sign: n为23以内}
- {sign: 任意相乘}
- {sign: 约束}
- {sign: 符合规格}
- {sign: 差异点}
- {sign: 数据类型为bf16、fp16、fp32}
- {sign: 不等长}
- {sign: 替换成`torch.ops.aten.elu`}
- {sign: 仅支持一维场景}
- {sign: shape为1维}
- {sign: 2维及以上}
- {sign: 支持nearest、linear}
- {sign: 只支持3-5维}
- {sign: "`target`仅支持"}
- {sign: "`indices`仅支持"}
- {sign: 保持一致}
- {sign: 创建序列}
- {sign: 维度不大于8维}
- {sign: 额外支持}
