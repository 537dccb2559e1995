"""The entry point of the `tokenloupe` command and of its worker processes."""

import sys

from tokenloupe.workers import WORKER_FLAG


def main() -> int:
    if sys.argv[1:] == [WORKER_FLAG]:
        from tokenloupe.workers.child import serve

        return serve()
    from tokenloupe.cli.streams import finish_output, guard_streams

    guard_streams()
    return finish_output(_run_command())


def _run_command() -> int:
    from tokenloupe.cli.main import main as run_command

    try:
        return run_command(sys.argv[1:])
    except SystemExit as stop:  # argparse's, after the help or a usage message
        return int(stop.code or 0)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # Python's own exit code, 1, would read as a verdict of `doctor`
        from tokenloupe.core.log import log_to_file
        from tokenloupe.workers.messages import Problem

        problem = Problem.of(error)
        print(f"tokenloupe: {problem.cause} Details: {log_to_file(problem.details)}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
