# The basics are declared, so that probing them needs no OpInfo and works on any torch.
declare:
  arange:
    call: torch.arange
    cases:
      - {args: [1, 10, 2], kwargs: &factory {dtype: $dtype, device: $device}}
      - {args: [7], kwargs: *factory}
      - {args: [9, 2, -3], kwargs: *factory}
      - {args: [0, 100], kwargs: *factory}
  range:
    call: torch.range
    cases:
      - {args: [1, 10, 2], kwargs: *factory}
      - {args: [0, 6], kwargs: *factory}
  zeros:
    call: torch.zeros
    cases: &shapes
      - {args: [[2, 3]], kwargs: *factory}
      - {args: [[7, 1, 37]], kwargs: *factory}
  ones: {call: torch.ones, cases: *shapes}
  empty: {call: torch.empty, cases: *shapes, compare: false}
  rand: {call: torch.rand, cases: *shapes}
  randn: {call: torch.randn, cases: *shapes}
  tensor:
    call: torch.tensor
    cases:
      - {args: [[[1, 0, 3], [4, 5, 6]]], kwargs: *factory}
      - {args: [{list: [37], low: 0, high: 9}], kwargs: *factory}
  view:
    call: Tensor.view
    cases:
      - args: [{tensor: [2, 6]}, [3, 4]]
      - args: [{tensor: [3, 5, 7]}, -1]
  reshape:
    call: torch.reshape
    cases:
      - args: [{tensor: [2, 6]}, [3, 4]]
      - args: [{tensor: [3, 5], transposed: true}, [-1]]
  resize_:
    call: Tensor.resize_
    cases:
      - args: [{tensor: [3, 4], grad: false}, [2, 3]]
      - {args: [{tensor: [2, 3], grad: false}, [5, 7]], compare: false}  # the new elements are uninitialised
  squeeze:
    call: torch.squeeze
    cases:
      - args: [{tensor: [2, 1, 3, 1]}]
      - args: [{tensor: [2, 1, 3]}, 1]
  squeeze.multiple:
    call: torch.squeeze
    cases:
      - args: [{tensor: [2, 1, 3, 1]}, [1, 3]]
  unsqueeze:
    call: torch.unsqueeze
    cases:
      - args: [{tensor: [2, 3]}, 0]
      - args: [{tensor: [3, 5], transposed: true}, -1]
  expand:
    call: Tensor.expand
    cases:
      - args: [{tensor: [3, 1]}, [3, 4]]
      - args: [{tensor: [1, 5]}, [2, 7, -1]]
  expand_as:
    call: Tensor.expand_as
    cases:
      - args: [{tensor: [3, 1]}, {tensor: [3, 4]}]
      - args: [{tensor: [5]}, {tensor: [2, 7, 5]}]
  transpose:
    call: torch.transpose
    cases:
      - args: [{tensor: [2, 3]}, 0, 1]
      - args: [{tensor: [3, 5, 7]}, -1, 0]
  permute:
    call: Tensor.permute
    cases:
      - args: [{tensor: [2, 3, 4]}, [2, 0, 1]]
      - args: [{tensor: [2, 3, 5, 7]}, [0, 2, 3, 1]]
  contiguous:
    call: Tensor.contiguous
    cases:
      - args: [{tensor: [3, 5], transposed: true}]
      - args: [{tensor: [2, 3, 7], transposed: true}]
  item:
    call: Tensor.item
    cases:
      - args: [{tensor: []}]
      - args: [{tensor: [1, 1]}]
  from_numpy:  # then moved to the device
    call: torch.from_numpy
    cases:
      - args: [{array: [2, 3]}]
  numpy:  # after a move to the host
    call: Tensor.numpy
    cases:
      - args: [{tensor: [2, 3], grad: false}]
