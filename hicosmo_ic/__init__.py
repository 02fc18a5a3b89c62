"""Model selection from cosmological chains."""
