"""The exceptions that convlog raises on purpose. Each message is one line, fit to show a user."""


class ConvlogError(Exception):
    """Bad usage or input, unless a subclass says more."""


class FormatError(ConvlogError, ValueError):
    """A file or text is not what it has to be, or is damaged."""


class ServiceError(ConvlogError):
    """The service or its database cannot be reached, or refuses."""
