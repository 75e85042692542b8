"""`memlode hook HOST`. Until an event has been read, nothing heavy is imported."""

from memlode.interfaces.hooks.failures import Failure, recent_failures
from memlode.interfaces.hooks.hosts import HOSTS, Event, Host
from memlode.interfaces.hooks.process import main

__all__ = ["HOSTS", "Event", "Failure", "Host", "main", "recent_failures"]
