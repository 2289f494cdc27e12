from tests.daemon.harness import harness

__all__ = ["harness"]
