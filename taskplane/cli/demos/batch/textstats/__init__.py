"""Statistics of English text."""

VERSION = "0.1"
