"""A reentrant lock for objects that are shared between threads and also pickled."""

from _thread import RLock


class PicklableLock(RLock):  # type: ignore[misc]
    """A reentrant lock that is pickled and copied as a new, unlocked lock."""

    def __reduce__(self) -> tuple[type["PicklableLock"], tuple[()]]:
        return PicklableLock, ()
