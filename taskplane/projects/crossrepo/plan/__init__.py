"""Planning each child of a cross-repository spec."""
