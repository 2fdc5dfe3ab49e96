"""What `taskplane init` detects, tries and writes."""
