"""What ops are and what they need. Nothing here reads a model or opens a socket."""
