format: 2
waivers:
- op: expm1
  dtype: float64
  status: unsupported
  target: atlas-a2
  path: model.py
  reason: it runs once, on the host
- op: flash_attn
  kind: package
  status: partial
  reason: the plain path is fast enough
