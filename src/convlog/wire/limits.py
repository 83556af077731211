"""What one request may hold. The client splits its batches to fit."""

MAX_REQUEST_BYTES = 32 * 1024 * 1024  # after decompression
MAX_BATCH_RECORDS = 1_000
MAX_RECORD_OPS = 100_000
