"""Plans cells and supervises the workers that probe them."""
