"""Why the server turns a request down."""

from glasswood.errors import GlasswoodError


class Refusal(GlasswoodError):
    """An error with its HTTP status. A plain `InputError` is a 422."""

    def __init__(self, status: int, code: str, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message, [{"code": code}])
        self.status, self.headers = status, headers or {}


def unavailable(code: str, message: str) -> Refusal:
    """The request is fine, and may succeed if it is sent again."""
    return Refusal(503, code, message, {"Retry-After": "1"})


def too_many_rows(limit: int) -> Refusal:
    return Refusal(
        413, "too_many_rows", f"the request has more than {limit:,} rows; split it, or use `glasswood score`"
    )


def body_too_slow(message: str) -> Refusal:
    return Refusal(408, "body_too_slow", message, {"Connection": "close"})


def caller_left() -> Refusal:
    return Refusal(499, "caller_left", "the caller closed the connection")


def bad_request(message: str) -> Refusal:
    """The body can be parsed, but has not the shape of a request."""
    return Refusal(422, "bad_request", message)
