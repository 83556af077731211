"""How a page knows that it shows sample data."""

# `convlog demo` puts this on every record, so the notice follows the records through an export.
SAMPLE_TAG = "convlog-demo"
