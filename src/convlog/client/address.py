"""A service's address, in one spelling, so that two addresses can be compared."""

from urllib.parse import urlsplit

from convlog.errors import ConvlogError

HTTP_PORT = 8470
GRPC_PORT = 8471
DEFAULT_URL = f"http://127.0.0.1:{HTTP_PORT}"

_IMPLIED_PORTS = {"http": 80, "https": 443, "grpc": GRPC_PORT, "grpcs": GRPC_PORT}


def normalize(url: str) -> str:
    # The messages leave the URL out, because it may hold a password.
    try:
        parts = urlsplit(url.strip())
        host, port = parts.hostname, parts.port
    except ValueError:
        raise ConvlogError("the service's URL has a bad host or port") from None
    if parts.scheme not in _IMPLIED_PORTS or not host:
        raise ConvlogError(
            "the service's URL must be http://, https://, grpc:// or grpcs:// and then a host"
        )
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ConvlogError(
            "the service's URL cannot hold a user, password or query; set CONVLOG_TOKEN instead"
        )
    if ":" in host:
        host = f"[{host}]"
    if port is None:
        port = _IMPLIED_PORTS[parts.scheme]
    return f"{parts.scheme}://{host}:{port}{parts.path.rstrip('/')}"


def is_grpc(url: str) -> bool:
    return url.startswith("grpc")


def for_transport(url: str, transport: str | None) -> str:
    """Where records go, given a normalized URL and the transport that was asked for."""
    transport = transport and transport.strip().lower()
    if transport not in (None, "http", "grpc"):
        raise ConvlogError(f"the transport must be 'http' or 'grpc', not {transport!r}")
    if transport != "grpc" or is_grpc(url):
        return url
    parts = urlsplit(url)
    host = parts.netloc.rpartition(":")[0]
    port = GRPC_PORT if parts.port == HTTP_PORT else parts.port
    return f"{parts.scheme.replace('http', 'grpc')}://{host}:{port}"
