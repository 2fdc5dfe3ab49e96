"""The private repositories behind lanes and clean rooms."""
