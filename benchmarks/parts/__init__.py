"""One function a part. Each yields rows of the table."""
