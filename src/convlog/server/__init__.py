"""The service: ingest over HTTP and gRPC, REST answers and the dashboard."""
