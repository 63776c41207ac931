"""Other runtimes' Python interfaces over Tenon, for trying it in an existing program."""
