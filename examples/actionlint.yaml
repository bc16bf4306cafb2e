# The labels of the self-hosted runners in workflows/sweep.yml
self-hosted-runner:
  labels: [cuda, npu]
