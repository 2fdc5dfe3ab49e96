"""How work reaches the orch branch, and from there the operator's."""
