"""The formats of the gate's verdict. Each module here is one format, and has `render(verdict, view)`."""
