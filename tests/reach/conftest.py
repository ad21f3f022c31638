from tests.operating.conftest import _no_waiting_for_readers, ann, archive, bob, coder, home

__all__ = ["_no_waiting_for_readers", "ann", "archive", "bob", "coder", "home"]
