"""Text as protobuf and both databases will take it."""


def clean(text: str | bytes) -> str:
    """Replace NUL, lone surrogates and bytes that are not UTF-8.

    protobuf hands back `bytes` for a proto2 string that is not UTF-8 and refuses to take a lone
    surrogate. PostgreSQL refuses NUL, which SQLite accepts.
    """
    raw = text if isinstance(text, bytes) else text.encode(errors="surrogatepass")
    return raw.decode(errors="replace").replace("\0", "\ufffd")
