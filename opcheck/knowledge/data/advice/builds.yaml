# The releases of torch_npu that the vendor's table lacks. Each entry says how its CANN is known, and is model-labelled.
# Where the vendor states the pair somewhere else, there is no `inferred`.

- builds: [2.10.0]
  cann: 9.0.0
  url: https://github.com/Ascend/pytorch/blob/9e73e708/docker/OVERVIEW_26.0.0.md
- builds: [2.7.1.post6, 2.8.0.post5, 2.9.0.post4, 2.9.1, 2.10.0.post2]
  cann: 9.0.0
  inferred: it belongs to the vendor's release 26.0, whose other builds are listed with this CANN
  url: https://github.com/Ascend/pytorch/blob/8a33cdd6/version.txt
- builds: [2.7.1.post10, 2.9.0.post8, 2.10.0.post6, 2.11.0.post2, 2.12.0.post2]
  cann: 9.1.0
  inferred: it belongs to the vendor's release 26.1, whose other builds are listed with this CANN
  url: https://github.com/Ascend/pytorch/blob/f48eb6ec/version.txt
- builds: [2.7.1.post11, 2.9.0.post9, 2.10.0.post7, 2.11.0.post3, 2.12.0.post3]
  cann: 9.1.0
  inferred: the build before it has this CANN, and no newer one is published
  url: https://github.com/Ascend/pytorch/blob/9e73e708/COMPATIBILITY.en.md
- builds: [2.13.0]
  cann: 9.1.0
  inferred: the vendor's image for developing it has this CANN
  url: https://github.com/Ascend/pytorch/blob/9e73e708/docker/devel/Dockerfile#L98
- builds: [2.14.0]
  cann: 9.1.0
  inferred: its wheel's README names this CANN, in an example for another release
  url: https://pypi.org/project/torch-npu/2.14.0/
