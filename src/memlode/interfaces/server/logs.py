"""The server's log, which never holds a user's text."""

import logging
import traceback


def without_text(error: BaseException) -> str:
    """An error's kind and where it was raised. Its message may quote a memory."""
    return f"{type(error).__name__}\n{''.join(traceback.format_tb(error.__traceback__)).rstrip()}"


class Formatter(logging.Formatter):
    """Other libraries may quote a request, so of their records only the source is written."""

    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s")

    def format(self, record: logging.LogRecord) -> str:
        if record.name.partition(".")[0] not in ("memlode", "uvicorn"):
            record = logging.makeLogRecord(vars(record))
            error = record.exc_info and record.exc_info[1]
            record.msg = f"{record.name}, line {record.lineno} {without_text(error) if error else ''}".strip()
            record.args, record.exc_info, record.exc_text = None, None, None
        return super().format(record)


CONFIG = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"textless": {"()": f"{__name__}.Formatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "textless"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"memlode": {"level": "INFO"}, "uvicorn.error": {"level": "WARNING"}},
}
