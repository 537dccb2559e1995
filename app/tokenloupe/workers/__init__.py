"""Restartable worker processes. A crash, a hang or a held GIL in one never reaches the window."""

WORKER_FLAG = "--worker"
