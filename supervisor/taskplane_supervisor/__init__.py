"""Recovery policy, from an incident to its remedy. Imports nothing from taskplane."""
