- id: opcheck
  name: opcheck
  description: Read the source for APIs and packages that need CUDA. Nothing is run, so no operator is checked.
  entry: opcheck gate .
  language: python
  files: (?i)\.(py|ipynb|cu|txt|in|toml|ya?ml)$
  pass_filenames: false
