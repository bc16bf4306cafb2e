"""What sources say of operators, and the one resolver that turns it into answers."""
