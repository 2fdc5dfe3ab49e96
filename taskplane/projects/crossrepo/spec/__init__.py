"""The spec of a cross-repository run: the interview, the spec file and the contracts."""
