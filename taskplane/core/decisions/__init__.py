"""What follows from an event. Each decision is an event too."""
