format: 1
waivers:
- op: expm1
  dtype: float64
  target: atlas-a2
  path: model.py
  reason: it runs once, on the host
- op: linalg.*
  dtype: floating
  reason: only in evaluation
