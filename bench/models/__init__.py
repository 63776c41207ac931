"""The models that are measured, how each is made, and the inputs that it gets."""
