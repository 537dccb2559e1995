"""The entry point of the `tokenloupe` command and of its worker processes."""

import sys

from tokenloupe.workers import WORKER_FLAG


def main() -> int:
    if sys.argv[1:] == [WORKER_FLAG]:
        from tokenloupe.workers.child import serve

        return serve()
    from tokenloupe.cli.main import main as run_command

    return run_command(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
