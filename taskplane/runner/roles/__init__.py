"""What an attempt does in each role."""
