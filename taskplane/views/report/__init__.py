"""The account of a batch: one model, which is its JSON and from which its Markdown is written."""
