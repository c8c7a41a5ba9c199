"""Resource limits of the app. The server enforces them, whatever the browser sends."""

from ..engine.exceptions import InputError

MEBIBYTE = 2**20

# Limits for one request.
MAX_TEXTBOX_CHARACTERS = 20_000
MAX_REQUEST_BYTES = MEBIBYTE
MAX_UPLOAD_BYTES = 20 * MEBIBYTE
MAX_UNPACKED_TEXT_BYTES = 60 * MEBIBYTE
MAX_UNPACKED_TABLE_BYTES = 200 * MEBIBYTE
MAX_ARCHIVE_MEMBERS = 10_000
MAX_SYSTEMS = 6
MAX_ROWS = 50_000
MAX_MODEL_ROWS = 2000
MAX_LABELS = 1000
MAX_RESAMPLES = 10_000
MAX_DISPLAYED_MISTAKES = 2000
MAX_DISPLAYED_CHANGES = 1000
HUB_TIMEOUT_SECONDS = 25
MODEL_LOAD_TIMEOUT_SECONDS = 120

# Limits for all sessions together.
MAX_PENDING_REQUESTS = 64
MAX_CONCURRENT_SCORING_JOBS = 4
MAX_CONCURRENT_HUB_READS = 16
MAX_SESSIONS = 100

# The lifetime of an upload, and of a corpus in memory.
TTL_SECONDS = 1800


def check_limit(count: int, max_count: int, description: str) -> None:
    """Raise `InputError` if `count` exceeds `max_count`. `description` is a plural noun phrase."""
    if count > max_count:
        raise InputError(
            f"The app accepts at most {max_count:,} {description}, got {count:,}.",
            code="app_limit_exceeded",
            hint="For larger inputs, use the library or the command line.",
        )
