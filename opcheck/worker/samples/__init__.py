"""Where cases come from: OpInfo and declarations, behind one interface."""
