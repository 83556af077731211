"""What one request may hold. The client splits its batches to fit."""

MAX_REQUEST_BYTES = 32 * 1024 * 1024  # after decompression
MAX_BATCH_RECORDS = 1_000
MAX_RECORD_OPS = 100_000
MAX_DISTINCT_OPS = 10_000  # each is two rows to write; real models have under a hundred
MAX_TAGS = 100
MAX_BLOCKERS = 1_000
