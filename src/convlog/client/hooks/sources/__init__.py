"""One module a kind of source model: its name, its outline and its op counts."""
