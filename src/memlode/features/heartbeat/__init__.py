"""The heartbeat: at intervals, a runner is given HEARTBEAT.md, and what needs attention is passed on."""

from memlode.features.heartbeat.chat import ChatEndpoint
from memlode.features.heartbeat.records import HeartbeatState, Run
from memlode.features.heartbeat.settings import HeartbeatSettings
from memlode.features.heartbeat.verbs import Heartbeat, heartbeats_of

__all__ = ["ChatEndpoint", "Heartbeat", "HeartbeatSettings", "HeartbeatState", "Run", "heartbeats_of"]
