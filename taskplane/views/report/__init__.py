"""A batch's report. One model is its JSON, and its Markdown is written from that model."""
