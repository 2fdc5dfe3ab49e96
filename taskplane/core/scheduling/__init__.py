"""Which task starts next, and how long a batch will take."""
