"""What a batch's events add up to."""
