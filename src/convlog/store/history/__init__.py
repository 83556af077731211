"""Each variant's records on each branch, and the state that follows from them."""
