"""The core: values in, values out. Every decision that pz makes is a function in this package."""
