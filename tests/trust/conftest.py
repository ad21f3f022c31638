from tests.folder.conftest import ann, coder, home, root

__all__ = ["ann", "coder", "home", "root"]
