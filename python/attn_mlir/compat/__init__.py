"""Drop-in replacements for other libraries' attention, one module for each. They need PyTorch."""
