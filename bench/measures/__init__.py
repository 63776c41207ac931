"""What is measured and how: time, accuracy, start-up and memory, and their tables."""
