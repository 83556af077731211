"""Message classes and the limits that both ends of the wire agree on."""
