"""Models that events carry and that agents answer with."""
