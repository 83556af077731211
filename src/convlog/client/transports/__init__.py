"""The two ways to reach the service. Each sends one request and names what went wrong."""
