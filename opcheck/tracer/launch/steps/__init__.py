"""`--steps`: shortens the loops whose turns hold whole steps, so that a long job reaches its end."""
