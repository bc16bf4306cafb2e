"""The patterns that are slow on an NPU. The tracer matches them, and the gate words what it has seen."""
